/* Files are made here byte by byte, so that reading does not lean on our own writer. */
#include "conformance/formats/user/tensors.h"
#include "reference/base/integer.h"
#include "reference/exact/attention.h"
#include "reference/tests/check.h"
#include "reference/tests/random.h"

#include <math.h>
#include <unistd.h>

static const char in_path[] = "user_tensors.in.safetensors",
                  out_path[] = "user_tensors.out.safetensors";

typedef struct {
    const char *name, *type, *shape;
    const void *data;
    size_t bytes;
} piece;

#define PIECE(name, type, shape, array)                                                            \
    { name, type, shape, array, sizeof(array) }

static void write_bytes(const void *bytes, size_t count) {
    FILE *stream = fopen(in_path, "wb");
    require(stream && fwrite(bytes, 1, count, stream) == count && fclose(stream) == 0,
            "cannot write");
}

/* Returns the file's size. The header's odd length leaves the data unaligned. */
static size_t assemble(const piece *pieces, char file[4096]) {
    char *header = file + 8;
    uint64_t length = sprintf(header, "{\"__metadata__\":{\"format\":\"pt\"}");
    size_t offset = 0;
    for (const piece *p = pieces; p->name; offset += p++->bytes)
        length += sprintf(header + length,
                          ",\"%s\":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%zu,%zu]}",
                          p->name, p->type, p->shape, offset, offset + p->bytes);
    length += sprintf(header + length, length % 2 ? "} " : "}");
    memcpy(file, &length, sizeof length);
    offset = 8 + length;
    for (const piece *p = pieces; p->name; offset += p++->bytes)
        memcpy(file + offset, p->data, p->bytes);
    return offset;
}

static rc_status read_back(const char *keys, const char *got, rc_pool *pool, rc_user_tensors *user,
                           rc_error *err) {
    const rc_user_request request = {in_path, got, "bshd", .keys = json_loads(keys, 0, NULL)};
    rc_status status = rc_user_tensors_read(&request, pool, user, err);
    json_decref(request.keys);
    return status;
}

static void write_pieces(const piece *pieces) {
    char file[4096];
    write_bytes(file, assemble(pieces, file));
}

static void run_reference(const piece *pieces, const char *keys) {
    rc_pool pool = {0};
    rc_error err;
    rc_user_tensors user;
    write_pieces(pieces);
    require_ok(read_back(keys, NULL, &pool, &user, &err));
    require_ok(rc_exact_attention(&user.c, &user.packed, &err));
    require_ok(rc_user_tensors_write(out_path, &user, &err));
    rc_pool_free(&pool);
}

/* With no values, the tensor must be absent. */
static void require_result(const char *name, int64_t axes, const double *expected, int64_t count) {
    rc_error err;
    rc_safetensors file;
    double values[16];
    require_ok(rc_safetensors_open(out_path, &file, &err));
    rc_stored_tensor tensor = rc_safetensors_find(&file, name);
    assert_int_equal(tensor.type != NULL, expected != NULL);
    if (expected) {
        assert_string_equal(tensor.type, "F64");
        assert_true(tensor.axes == axes && tensor.elements == count && file.data_start % 8 == 0);
        require_ok(rc_safetensors_read(&file, &tensor, values, &err));
        for (int64_t i = 0; i < count; i++)
            require(values[i] == expected[i] || fabs(values[i] / expected[i] - 1) < 1e-15,
                    "%s[%d] is %g", name, (int)i, values[i]);
    }
    rc_safetensors_close(&file);
}

/* With q = 0, a row's out is the mean of the v that it sees. */
static const float zeros[4] = {0}, values[4] = {2, 4, 8, 16};
static const uint16_t bf16_ones[4] = {0x3F80, 0x3F80, 0x3F80, 0x3F80};

#define QKV(shape)                                                                                 \
    PIECE("v", "F32", shape, values), PIECE("k", "BF16", shape, bf16_ones),                        \
        PIECE("q", "F32", shape, zeros)

TEST(lengths_come_from_the_flag_then_cu_seqlens_then_the_rows) {
    const int32_t offsets[] = {0, 1, 1, 4};
    const piece plain[] = {
        QKV("[4,1,1]"), PIECE("extra", "F8_E4M3", "[1,1,1,2,4]", bf16_ones), {0}};
    const piece packed[] = {PIECE("cu_seqlens", "I32", "[4]", offsets),
                            QKV("[4,1,1]"),
                            PIECE("dout", "BF16", "[4,1,1]", bf16_ones),
                            {0}};
    run_reference(plain, "{}");
    require_result("out", 3, (double[]){2, 3, 14.0 / 3, 7.5}, 4);
    require_result("lse", 2, (double[]){0, log(2), log(3), log(4)}, 4);
    require_result("dq", 0, NULL, 0);
    run_reference(packed, "{}");
    require_result("out", 3, (double[]){2, 4, 6, 28.0 / 3}, 4);
    run_reference((piece[]){QKV("[4,1,1]"),
                            PIECE("cu_seqlens_q", "I32", "[4]", offsets),
                            PIECE("cu_seqlens_k", "I32", "[4]", offsets),
                            {0}},
                  "{}");
    require_result("out", 3, (double[]){2, 4, 6, 28.0 / 3}, 4);
    run_reference(packed, "{\"lengths\": [2, 2]}");
    require_result("out", 3, (double[]){2, 3, 8, 12}, 4);
    require_result("dv", 3, (double[]){1.5, 0.5, 1.5, 0.5}, 4);
}

TEST(a_padded_batch_keeps_its_shape) {
    const int64_t left[] = {0, 1, 1, 1};
    const uint8_t right[] = {1, 1, 1, 0};
    run_reference((piece[]){QKV("[2,2,1,1]"), {0}}, "{}");
    require_result("out", 4, (double[]){2, 3, 8, 12}, 4);
    run_reference((piece[]){QKV("[2,2,1,1]"), PIECE("attention_mask", "I64", "[2,2]", left), {0}},
                  "{}");
    require_result("out", 4, (double[]){0, 4, 8, 12}, 4);
    require_result("lse", 3, (double[]){-INFINITY, 0, 0, log(2)}, 4);
    run_reference((piece[]){QKV("[2,2,1,1]"), PIECE("attention_mask", "BOOL", "[2,2]", right), {0}},
                  "{}");
    require_result("out", 4, (double[]){2, 3, 8, 0}, 4);
    run_reference((piece[]){QKV("[2,2,1,1]"), {0}}, "{\"lengths\": [1, 2]}");
    require_result("out", 4, (double[]){2, 0, 8, 12}, 4);
    run_reference((piece[]){QKV("[1,4,1,1]"), {0}}, "{\"lengths\": [1, 3]}");
    require_result("out", 4, (double[]){2, 4, 6, 28.0 / 3}, 4);
}

static const float two_zeros[2] = {0};

#define SHORT_Q(q_shape, kv_shape)                                                                 \
    PIECE("v", "F32", kv_shape, values), PIECE("k", "BF16", kv_shape, bf16_ones),                  \
        PIECE("q", "F32", q_shape, two_zeros)

TEST(keys_may_have_their_own_rows_and_v_its_own_size) {
    const int32_t of_q[] = {0, 1, 2}, of_k[] = {0, 3, 4}, left[] = {0, 1, 1, 1},
                  right[] = {1, 0, 1, 1};
    const uint8_t second[] = {0, 1};
    run_reference((piece[]){SHORT_Q("[2,1,1]", "[4,1,1]"), {0}}, "{}");
    require_result("out", 3, (double[]){14.0 / 3, 7.5}, 2);
    run_reference((piece[]){SHORT_Q("[2,1,1]", "[4,1,1]"),
                            PIECE("cu_seqlens_q", "I32", "[3]", of_q),
                            PIECE("cu_seqlens_k", "I32", "[3]", of_k),
                            {0}},
                  "{}");
    require_result("out", 3, (double[]){14.0 / 3, 16}, 2);
    run_reference((piece[]){SHORT_Q("[2,1,1]", "[4,1,1]"), {0}},
                  "{\"lengths\": [1, 1], \"kv_lengths\": [2]}");
    require_result("out", 3, (double[]){3, 12}, 2);
    run_reference((piece[]){SHORT_Q("[2,1,1,1]", "[2,2,1,1]"),
                            PIECE("attention_mask", "I32", "[2,2]", left),
                            PIECE("dout", "F32", "[2,1,1,1]", ((float[]){1, 1})),
                            {0}},
                  "{}");
    require_result("dv", 4, (double[]){0, 1, 0.5, 0.5}, 4);
    run_reference((piece[]){SHORT_Q("[2,1,1,1]", "[2,2,1,1]"),
                            PIECE("attention_mask", "I32", "[2,2]", right),
                            PIECE("query_mask", "BOOL", "[2,1]", second),
                            {0}},
                  "{}");
    require_result("out", 4, (double[]){0, 12}, 2);
    run_reference((piece[]){PIECE("q", "F32", "[2,1,1]", two_zeros),
                            PIECE("k", "F32", "[2,1,1]", two_zeros),
                            PIECE("v", "F32", "[2,1,2]", values),
                            {0}},
                  "{}");
    require_result("out", 3, (double[]){2, 4, 5, 10}, 4);
}

TEST(a_tensor_of_sinks_turns_them_on_and_a_prefix_is_seen) {
    const float sink[] = {0};
    const piece pieces[] = {QKV("[4,1,1]"),
                            PIECE("sinks", "F32", "[1]", sink),
                            PIECE("dout", "BF16", "[4,1,1]", bf16_ones),
                            {0}};
    run_reference(pieces, "{\"window\": [0, 0]}");
    require_result("out", 3, (double[]){1, 2, 4, 8}, 4);
    require_result("dsinks", 1, (double[]){-7.5}, 1);
    run_reference(pieces, "{\"sinks\": false, \"prefix_lengths\": [2]}");
    require_result("out", 3, (double[]){3, 3, 14.0 / 3, 7.5}, 4);
    require_result("dsinks", 0, NULL, 0);
}

/* Two samples of 3 places and 2 heads, of which the first sample's first place is padding. */
TEST(every_shape_of_lse_is_read) {
    const float inputs[12] = {0}, x = NAN;
    const uint8_t mask[] = {0, 1, 1, 1, 1, 1};
    const piece shapes[] = {
        PIECE("lse", "F32", "[2,2,3]", ((float[]){x, 0, 1, x, 5, 6, 2, 3, 4, 7, 8, 9})),
        PIECE("lse", "F32", "[2,2,4,1]",
              ((float[]){x, 0, 1, x, x, 5, 6, x, 2, 3, 4, x, 7, 8, 9, x})),
        PIECE("lse", "F32", "[2,3,2]", ((float[]){x, x, 0, 5, 1, 6, 2, 7, 3, 8, 4, 9})),
        PIECE("lse", "F32", "[2,5]", ((float[]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9})),
        PIECE("lse", "F32", "[5,2,1]", ((float[]){0, 5, 1, 6, 2, 7, 3, 8, 4, 9})),
        PIECE("lse", "F32", "[12]", inputs)};
    for (int i = 0; i < RC_COUNT(shapes); i++) {
        rc_pool pool = {0};
        rc_error err;
        rc_user_tensors user;
        write_pieces((piece[]){PIECE("q", "F32", "[2,3,2,1]", inputs),
                               PIECE("k", "F32", "[2,3,2,1]", inputs),
                               PIECE("v", "F32", "[2,3,2,1]", inputs),
                               PIECE("out", "F32", "[2,3,2,1]", inputs),
                               PIECE("attention_mask", "BOOL", "[2,3]", mask),
                               shapes[i],
                               {0}});
        bool fits = i + 1 < RC_COUNT(shapes);
        assert_int_equal(read_back("{}", in_path, &pool, &user, &err), fits ? RC_OK : RC_INVALID);
        for (int j = 0; fits && j < 10; j++)
            require(((double *)user.packed.data[RC_LSE])[j] == j, "%s", shapes[i].shape);
        rc_pool_free(&pool);
    }
}

static void require_refused(const char *keys, const char *words) {
    rc_pool pool = {0};
    rc_error err;
    rc_user_tensors user;
    require_error(read_back(keys, NULL, &pool, &user, &err), RC_INVALID, words);
    require_text(err.message, in_path);
    rc_pool_free(&pool);
}

TEST(a_file_that_does_not_fit_is_refused_by_name) {
    const int32_t falling[] = {0, 3, 2, 4}, too_short[] = {0, 1, 2, 3}, holed[] = {1, 0, 1, 1};
    const int32_t halves[] = {0, 2, 4}, uneven[] = {0, 1, 4};
    const float with_nan[] = {0, 0, NAN, 0};
    const struct {
        piece pieces[6];
        const char *keys, *words;
    } bad[] = {
        {{PIECE("q", "F32", "[4,1,1]", zeros)}, "{}", "no tensor \"k\""},
        {{QKV("[4,1]")}, "{}", "q has 2 axes"},
        {{QKV("[5,1,1]")}, "{}", "5 F32 elements"},
        {{QKV("[4,1,1]"), PIECE("q", "F32", "[4,1,1]", zeros)}, "{}", "duplicate"},
        {{QKV("[4,1,1]"), PIECE("dout", "I32", "[4,1,1]", holed)}, "{}", "dout has dtype I32"},
        {{QKV("[4,1,1]"), PIECE("dout", "F32", "[1,4,1]", zeros)}, "{}", "axis 0 of dout"},
        {{QKV("[4,1,1]"), PIECE("dout", "F32", "[4,1,1]", with_nan)},
         "{}",
         "dout holds nan at token 2"},
        {{QKV("[4,1,1]"), PIECE("cu_seqlens", "I32", "[4]", falling)},
         "{}",
         "cu_seqlens[2] is 2 after 3"},
        {{QKV("[4,1,1]"), PIECE("cu_seqlens", "I32", "[4]", too_short)},
         "{}",
         "covers 3 tokens, but q has 4"},
        {{QKV("[4,1,1]"), PIECE("attention_mask", "I32", "[1,4]", holed)},
         "{}",
         "attention_mask goes with"},
        {{QKV("[4,1,1]"), PIECE("cu_seqlens", "I32", "[3]", halves),
          PIECE("cu_seqlens_q", "I32", "[3]", uneven)},
         "{}",
         "cu_seqlens_q differs from cu_seqlens"},
        {{SHORT_Q("[2,1,1]", "[4,1,1]")}, "{\"lengths\": [1, 1]}", "2 sequences and k has 1"},
        {{SHORT_Q("[2,1,1]", "[4,1,1]")}, "{\"kv_lengths\": [3]}", "but k has 4"},
        {{SHORT_Q("[2,1,1,1]", "[2,2,1,1]"), PIECE("attention_mask", "I32", "[2,2]", holed)},
         "{}",
         "add a query_mask"},
        {{QKV("[4,1,1]")}, "{\"sinks\": true}", "no tensor \"sinks\""},
        {{QKV("[4,1,1]"), PIECE("sinks", "F32", "[4]", zeros)}, "{}", "sinks has shape [4]"},
        {{QKV("[2,2,1,1]")}, "{\"lengths\": [3, 1]}", "past the end of sample 0"},
        {{QKV("[4,1,1]")}, "{\"heads\": 2}", "heads 1, not 2"},
    };
    for (int i = 0; i < RC_COUNT(bad); i++) {
        write_pieces(bad[i].pieces);
        require_refused(bad[i].keys, bad[i].words);
    }
}

TEST(a_cut_file_is_refused_and_a_damaged_one_does_no_harm) {
    const int32_t offsets[] = {0, 1, 4};
    char file[4096], damaged[4096];
    size_t size =
        assemble((piece[]){QKV("[4,1,1]"), PIECE("cu_seqlens", "I32", "[3]", offsets), {0}}, file);
    for (size_t kept = 0; kept < size; kept++) {
        write_bytes(file, kept);
        require_refused("{}", "cut short");
    }
    test_random random = random_from(0);
    for (int trial = 0; trial < 3000; trial++) {
        memcpy(damaged, file, size);
        damaged[random_between(&random, 0, (int64_t)size - 1)] = "0129-[],\"\xFF"[trial % 10];
        write_bytes(damaged, size);
        rc_pool pool = {0};
        rc_error err;
        rc_user_tensors user;
        rc_status status = read_back("{}", NULL, &pool, &user, &err);
        assert_true(status == RC_INVALID || (status == RC_OK && user.packed.rows == 4));
        rc_pool_free(&pool);
    }
}

static int remove_files(__attribute__((unused)) void **state) {
    return unlink(in_path) | unlink(out_path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_come_from_the_flag_then_cu_seqlens_then_the_rows),
        cmocka_unit_test(a_padded_batch_keeps_its_shape),
        cmocka_unit_test(keys_may_have_their_own_rows_and_v_its_own_size),
        cmocka_unit_test(a_tensor_of_sinks_turns_them_on_and_a_prefix_is_seen),
        cmocka_unit_test(every_shape_of_lse_is_read),
        cmocka_unit_test(a_file_that_does_not_fit_is_refused_by_name),
        cmocka_unit_test(a_cut_file_is_refused_and_a_damaged_one_does_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, remove_files);
}
