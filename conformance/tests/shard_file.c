#include "conformance/protocol/shard_file.h"
#include "conformance/io/safetensors.h"
#include "conformance/protocol/rank_files.h"
#include "conformance/tests/scratch.h"
#include "reference/base/integer.h"

#include <math.h>

/* On one rank with no padding: 5 rows, in sequences of 3 and 2. */
static const int64_t lengths[] = {3, 2};
enum { ROWS = 5, MOST_ELEMENTS = 64 };

static rc_case small_case(int64_t heads) {
    rc_case c = rc_case_default(lengths, RC_COUNT(lengths));
    c.heads = c.kv_heads = heads;
    c.head_dim = c.ranks = 1;
    c.uneven = RC_SPLIT;
    return c;
}

static rc_status read_back(const char *folder, const rc_case *c, rc_dtype out_type,
                           const double *out, rc_stored_tensor lse, const double *lse_values,
                           rc_pool *pool, rc_tensors *results, rc_error *err) {
    double stored[MOST_ELEMENTS];
    rc_dtype_convert(stored, out_type, out, RC_FP64, ROWS * c->heads);
    lse.name = "lse";
    lse.type = "F64";
    const rc_stored_tensor tensors[] = {
        {"out", rc_stored_type_name(out_type), 3, .shape = {ROWS, c->heads, 1}}, lse};
    const void *values[] = {stored, lse_values};
    RC_TRY(rc_safetensors_write(rc_path_of_rank(folder, RC_FILE_OUT, 0).text, tensors, values,
                                lse_values ? 2 : 1, err));
    rc_layout layout;
    RC_TRY(rc_layout_make(c, pool, &layout, err));
    return rc_shard_read_results(folder, c, &layout, 0, true, pool, results, err);
}

/* `values` holds 10 x head + row at each row's place. `problem` is NULL if the shape is good. */
static void expect_lse(const char *folder, int64_t heads, rc_stored_tensor lse,
                       const double *values, const char *problem) {
    const double zeros[MOST_ELEMENTS] = {0};
    const rc_case c = small_case(heads);
    rc_pool pool = {0};
    rc_tensors results;
    rc_error err;
    rc_status status = read_back(folder, &c, RC_BF16, zeros, lse, values, &pool, &results, &err);
    assert_int_equal(status, problem ? RC_INVALID : RC_OK);
    if (problem)
        require_text(err.message, problem);
    for (int64_t head = 0; status == RC_OK && head < heads; head++)
        for (int64_t row = 0; row < ROWS; row++)
            assert_true(*(double *)rc_tensor_at(&c, &results, RC_LSE, row, head) ==
                        (double)(10 * head + row));
    rc_pool_free(&pool);
}

#define SHAPE(count, ...) ((rc_stored_tensor){.axes = (count), .shape = {__VA_ARGS__}})

TEST(reads_every_shape_of_lse) {
    const double by_head[] = {0, 1, 2, 3, 4, 10, 11, 12, 13, 14};
    const double by_row[] = {0, 10, 1, 11, 2, 12, 3, 13, 4, 14};
    const double tight[] = {0, 1, 2, 10, 11, 12, 3, 4, NAN, 13, 14, NAN};
    const double roomy[] = {0, 1, 2, NAN, 10, 11, 12, NAN, 3, 4, NAN, NAN, 13, 14, NAN, NAN};
    expect_lse(*state, 2, SHAPE(2, 2, 5), by_head, NULL);
    expect_lse(*state, 2, SHAPE(3, 2, 5, 1), by_head, NULL);
    expect_lse(*state, 2, SHAPE(2, 5, 2), by_row, NULL);
    expect_lse(*state, 2, SHAPE(3, 5, 2, 1), by_row, NULL);
    expect_lse(*state, 2, SHAPE(3, 2, 2, 3), tight, NULL);
    expect_lse(*state, 2, SHAPE(3, 2, 2, 4), roomy, NULL);
    expect_lse(*state, 2, SHAPE(4, 2, 2, 4, 1), roomy, NULL);
    expect_lse(*state, 2, SHAPE(3, 2, 2, 2), roomy, "out.0.safetensors: lse has shape [2, 2, 2]");
    expect_lse(*state, 2, SHAPE(4, 2, 2, 4, 0), roomy, "[2, 2, 3 or more]");
    expect_lse(*state, 2, SHAPE(1, 10), by_head, "not [2, 5]");
}

TEST(a_square_lse_is_by_head_with_two_axes_and_by_row_with_three) {
    double by_head[ROWS][ROWS], by_row[ROWS][ROWS];
    for (int head = 0; head < ROWS; head++)
        for (int row = 0; row < ROWS; row++)
            by_head[head][row] = by_row[row][head] = 10 * head + row;
    expect_lse(*state, ROWS, SHAPE(2, ROWS, ROWS), *by_head, NULL);
    expect_lse(*state, ROWS, SHAPE(3, ROWS, ROWS, 1), *by_row, NULL);
}

TEST(reads_results_of_any_float_type_exactly) {
    const double thirds[ROWS] = {1. / 3, 2. / 3, -4. / 3, 5. / 3, 1000. / 3};
    rc_case c = small_case(1);
    for (c.dtype = 0; c.dtype < RC_DTYPES; c.dtype++)
        for (rc_dtype type = 0; type < RC_DTYPES; type++) {
            rc_pool pool = {0};
            rc_tensors results = {0};
            rc_error err;
            double stored[ROWS], wanted[ROWS], got[ROWS];
            require_ok(
                read_back(*state, &c, type, thirds, SHAPE(0, 0), NULL, &pool, &results, &err));
            rc_dtype_convert(stored, type, thirds, RC_FP64, ROWS);
            rc_dtype_convert(wanted, RC_FP64, stored, type, ROWS);
            rc_dtype_convert(got, RC_FP64, results.data[RC_OUT], results.dtype, ROWS);
            assert_memory_equal(got, wanted, sizeof got);
            assert_null(results.data[RC_LSE]);
            rc_pool_free(&pool);
        }
}

static void expect_integers(const rc_path *path, const char *name, const char *type,
                            const double *wanted, int64_t count) {
    rc_safetensors file;
    rc_error err;
    double got[MOST_ELEMENTS];
    require_ok(rc_safetensors_open(path->text, &file, &err));
    const rc_stored_tensor tensor = rc_safetensors_find(&file, name);
    assert_string_equal(tensor.type, type);
    assert_int_equal(tensor.elements, count);
    require_ok(rc_safetensors_read(&file, &tensor, got, &err));
    assert_memory_equal(got, wanted, count * sizeof *got);
    rc_safetensors_close(&file);
}

TEST(inputs_say_where_each_row_lies) {
    static const int64_t packed[] = {5, 0, 2};
    static const struct {
        rc_scope scope;
        int64_t rows;
        double token[6], position[6], offsets[4];
    } rank_0[] = {{RC_PER_SEQUENCE, 6, {0, 1, -1, -1, 5, -1}, {0, 1, 6, 7, 0, 3}, {0, 4, 4, 6}},
                  {RC_PER_STREAM, 4, {0, 1, 6, -1}, {0, 1, 1, 2}, {0, 2, 2, 4}}};
    for (int i = 0; i < RC_COUNT(rank_0); i++) {
        rc_entry entry = {.name = "packed", .c = rc_case_default(packed, RC_COUNT(packed))};
        entry.c.ranks = 2;
        entry.c.scope = rank_0[i].scope;
        const rc_manifest manifest = {.entries = &entry, .count = 1};
        const rc_path folder = emit_one(*state, &manifest);
        const rc_path run = rc_run_folder(&manifest, folder.text, &entry, RC_NORMAL);
        const rc_path in = rc_path_of_rank(run.text, RC_FILE_IN, 0);
        expect_integers(&in, "token", "I64", rank_0[i].token, rank_0[i].rows);
        expect_integers(&in, "position", "I64", rank_0[i].position, rank_0[i].rows);
        expect_integers(&in, "cu_seqlens", "I32", rank_0[i].offsets, 4);
        rc_path_remove(folder.text);
    }
}

TEST(work_that_exceeds_the_disk_is_refused_before_any_is_written) {
    rc_entry entry = {.name = "small", .c = small_case(2)};
    const rc_manifest manifest = {.entries = &entry, .count = 1};
    rc_error err;
    require_error(rc_root_prepare(*state, 1e30, &err), RC_UNAVAILABLE, "GiB free");
    require_ok(rc_root_prepare(*state, rc_emit_bytes(&manifest, 0), &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_SCRATCH(reads_every_shape_of_lse),
        TEST_IN_SCRATCH(a_square_lse_is_by_head_with_two_axes_and_by_row_with_three),
        TEST_IN_SCRATCH(reads_results_of_any_float_type_exactly),
        TEST_IN_SCRATCH(inputs_say_where_each_row_lies),
        TEST_IN_SCRATCH(work_that_exceeds_the_disk_is_refused_before_any_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
