#include "conformance/formats/stored_results.h"

#include "conformance/io/text.h"
#include "reference/base/integer.h"
#include "reference/problem/packing.h"

#include <inttypes.h>
#include <string.h>

rc_shape_text rc_stored_shape(const rc_stored_tensor *t) {
    rc_shape_text shape = {"["};
    size_t used = 1;
    for (int64_t axis = 0; axis < rc_min(t->axes, RC_MAX_AXES); axis++)
        used += snprintf(shape.text + used, sizeof shape.text - used, "%s%" PRId64,
                         axis > 0 ? ", " : "", t->shape[axis]);
    snprintf(shape.text + used, sizeof shape.text - used, t->axes > RC_MAX_AXES ? ", ...]" : "]");
    return shape;
}

rc_name_text rc_stored_name(const char *name) {
    rc_name_text safe;
    int room = sizeof safe.text - sizeof "...";
    snprintf(safe.text, sizeof safe.text, "%.*s%s", room, name,
             strlen(name) > (size_t)room ? "..." : "");
    rc_text_clean(safe.text, strlen(safe.text));
    for (char *newline = safe.text; (newline = strchr(newline, '\n'));)
        *newline = '?';
    return safe;
}

rc_status rc_stored_check_type(const rc_stored_tensor *t, rc_error *err) {
    if (!t->type)
        return RC_FAIL(err, RC_INVALID, "no tensor \"%s\"%s", t->name,
                       t->name[0] == 'd' && strcmp(t->name, rc_tensor_table[RC_DOUT].name) != 0
                           ? "; gradients may be missing only under --forward-only"
                           : "");
    if (!rc_stored_is_float(t))
        return RC_FAIL(err, RC_INVALID, "%s has dtype %.20s; use BF16, F16, F32 or F64", t->name,
                       t->type);
    return RC_OK;
}

rc_status rc_stored_read_per_head(const rc_safetensors *file, const rc_case *c, const char *name,
                                  double *values, rc_error *err) {
    const rc_stored_tensor found = rc_safetensors_find(file, name);
    RC_TRY(rc_stored_check_type(&found, err));
    if (found.axes != 1 || found.elements != c->heads)
        return RC_FAIL(err, RC_INVALID, "%s has shape %s, not [%" PRId64 "] (heads)", name,
                       rc_stored_shape(&found).text, c->heads);
    return rc_safetensors_read(file, &found, values, err);
}

/* Every shape of lse is a batch [samples, heads, length]: [heads, rows] is one sample, and
 * [rows, heads] a sample per row. `lengths` has room for the rows, and for the sequences and one.
 */
static rc_status find_lse_batch(const rc_stored_tensor *lse, const rc_case *c, const rc_shard *rows,
                                int64_t *lengths, rc_batch *batch, rc_error *err) {
    const int64_t *shape = lse->shape;
    bool flat = lse->axes == 2 || (lse->axes == 3 && shape[2] == 1);
    bool by_head = flat && shape[0] == c->heads && shape[1] == rows->rows;
    bool by_row = flat && shape[0] == rows->rows && shape[1] == c->heads;
    /* Where rows equals heads, follow FlashAttention for two axes and cuDNN for three. */
    if (by_row && !(by_head && lse->axes == 2)) {
        for (int64_t row = 0; row < rows->rows; row++)
            lengths[row] = 1;
        *batch = (rc_batch){.samples = rows->rows, .length = 1, .lengths = lengths};
        return RC_OK;
    }
    if (by_head) {
        *batch = (rc_batch){.samples = 1, .length = rows->rows, .lengths = &rows->rows};
        return RC_OK;
    }
    int64_t longest = 0;
    rc_layout_offsets(c, rows->rank, lengths);
    for (int64_t s = 0; s < c->sequences; s++) {
        lengths[s] = lengths[s + 1] - lengths[s];
        longest = rc_max(longest, lengths[s]);
    }
    *batch = (rc_batch){.samples = c->sequences, .length = shape[2], .lengths = lengths};
    if (c->layout != RC_OWN && (lse->axes == 3 || (lse->axes == 4 && shape[3] == 1)) &&
        shape[0] == c->sequences && shape[1] == c->heads && shape[2] >= longest)
        return RC_OK;
    return RC_FAIL(err, RC_INVALID,
                   "%s has shape %s, not [%" PRId64 ", %" PRId64 "] (heads, rows), its transpose, "
                   "or [%" PRId64 ", %" PRId64 ", %" PRId64 " or more] (sequences, heads, longest)",
                   lse->name, rc_stored_shape(lse).text, c->heads, rows->rows, c->sequences,
                   c->heads, longest);
}

rc_status rc_stored_read_lse(const rc_safetensors *file, const rc_case *c, const rc_shard *rows,
                             rc_pool *pool, const rc_tensors *results, rc_error *err) {
    const rc_stored_tensor lse = rc_safetensors_find(file, rc_tensor_table[RC_LSE].name);
    RC_TRY(rc_stored_check_type(&lse, err));
    return rc_stored_read_as_lse(file, &lse, c, rows, pool, results, err);
}

rc_status rc_stored_read_as_lse(const rc_safetensors *file, const rc_stored_tensor *lse,
                                const rc_case *c, const rc_shard *rows, rc_pool *pool,
                                const rc_tensors *results, rc_error *err) {
    rc_dtype dtype = rc_tensor_dtype(results, RC_LSE);
    int64_t *lengths = rc_pool_alloc(pool, rc_max(rows->rows, c->sequences + 1), sizeof *lengths);
    if (!lengths)
        return RC_OUT_OF_MEMORY(err);
    rc_batch batch;
    RC_TRY(find_lse_batch(lse, c, rows, lengths, &batch, err));
    int64_t longest = 0;
    for (int64_t sample = 0; sample < batch.samples; sample++)
        longest = rc_max(longest, batch.lengths[sample]);
    RC_TRY(rc_memory_check(
        (double)(batch.samples * c->heads) * (double)longest * (double)rc_dtype_size(dtype), err));
    /* The case does not bound the tail, so a size that does not fit is the file's fault. */
    if (rc_memory_check((double)lse->elements * (double)rc_dtype_size(dtype), err) != RC_OK)
        return RC_FAIL(err, RC_INVALID, "%s has shape %s, which does not fit in memory", lse->name,
                       rc_stored_shape(lse).text);
    void *values = rc_pool_alloc(pool, lse->elements, rc_dtype_size(dtype));
    if (!values)
        return RC_OUT_OF_MEMORY(err);
    RC_TRY(rc_safetensors_read_as(file, lse, dtype, values, err));
    rc_batch_copy_lse(&batch, RC_PACK, values, results->data[RC_LSE], c->heads,
                      rc_dtype_size(dtype));
    return RC_OK;
}
