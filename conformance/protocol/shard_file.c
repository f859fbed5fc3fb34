#include "conformance/protocol/shard_file.h"

#include "conformance/files/safetensors.h"

#include "reference/integer.h"
#include "reference/packing.h"

#include <inttypes.h>
#include <string.h>

static rc_stored_tensor stored_form(const rc_case *c, const rc_tensors *shard, rc_tensor tensor) {
    const char *name = rc_tensor_names[tensor];
    const char *type = rc_stored_type_name(rc_tensor_dtype(shard, tensor));
    if (tensor == RC_LSE)
        return (rc_stored_tensor){name, type, .axes = 2, .shape = {c->heads, shard->rows}};
    return (rc_stored_tensor){name, type, .axes = 3,
                              .shape = {rc_tensor_rows(shard, tensor), rc_tensor_heads(c, tensor),
                                        rc_tensor_channels(c, tensor)}};
}

typedef struct {
    rc_stored_tensor tensors[2 * RC_TENSORS];
    const void *values[2 * RC_TENSORS];
    int count;
} contents;

static void add(contents *file, rc_stored_tensor tensor, const void *values) {
    file->tensors[file->count] = tensor;
    file->values[file->count++] = values;
}

static void add_list(contents *file, const char *name, const char *type, int64_t count,
                     const void *values) {
    add(file, (rc_stored_tensor){name, type, 1, .shape = {count}}, values);
}

rc_path rc_shard_input_path(const char *run, const rc_case *c, int64_t rank) {
    return c->layout == RC_OWN ? rc_path_of("%s/in.safetensors", run)
                               : rc_path_of_rank(run, RC_FILE_IN, rank);
}

/* Wider types go first. An fp64 tensor thus comes before the offsets, and a narrower one after. */
rc_status rc_shard_write_inputs(const char *run, const rc_case *c, int32_t rank,
                                const rc_tensors *shard, const rc_shard_places *queries,
                                const rc_shard_places *keys, rc_error *err) {
    contents file = {.count = 0};
    double sinks[RC_MAX_HEADS];
    add_list(&file, "token", "I64", shard->rows, queries->token);
    add_list(&file, "position", "I64", shard->rows, queries->position);
    if (c->kv_lengths) {
        add_list(&file, "kv_token", "I64", shard->key_rows, keys->token);
        add_list(&file, "kv_position", "I64", shard->key_rows, keys->position);
    }
    for (int turn = 0; turn < 2; turn++)
        if (turn == (c->dtype == RC_FP64)) {
            add_list(&file, "cu_seqlens", "I32", c->sequences + 1, queries->offsets);
            if (c->kv_lengths)
                add_list(&file, "kv_cu_seqlens", "I32", c->sequences + 1, keys->offsets);
        } else {
            for (rc_tensor t = RC_Q; t < RC_OUT; t++)
                add(&file, stored_form(c, shard, t), shard->data[t]);
            if (c->sinks)
                add_list(&file, "sinks", rc_stored_type_name(c->dtype), c->heads, sinks);
        }
    if (c->sinks)
        rc_dtype_convert(sinks, c->dtype, shard->sinks, RC_FP64, c->heads);
    return rc_safetensors_write(rc_shard_input_path(run, c, rank).text, file.tensors, file.values,
                                file.count, err);
}

rc_status rc_shard_write_results(const char *run, const rc_case *c, const rc_layout *layout,
                                 int32_t rank, const rc_tensors *shard, rc_error *err) {
    static const rc_tensor widest_first[] = {RC_LSE, RC_OUT, RC_DQ, RC_DK, RC_DV};
    contents file = {.count = 0};
    if (c->layout == RC_OWN)
        add_list(&file, "token", "I64", shard->rows, layout->shards[rank].token);
    if (c->layout == RC_OWN && c->kv_lengths)
        add_list(&file, "kv_token", "I64", shard->key_rows, layout->key_shards[rank].token);
    if (c->sinks)
        add_list(&file, rc_tensor_names[RC_DSINKS], "F64", c->heads, shard->dsinks);
    for (int i = 0; i < RC_COUNT(widest_first); i++)
        add(&file, stored_form(c, shard, widest_first[i]), shard->data[widest_first[i]]);
    return rc_safetensors_write(rc_path_of_rank(run, RC_FILE_OUT, rank).text, file.tensors,
                                file.values, file.count, err);
}

typedef struct {
    char text[32 * RC_MAX_AXES];
} shape_text;

static shape_text shape_of(const rc_stored_tensor *t) {
    shape_text shape = {"["};
    size_t used = 1;
    for (int64_t axis = 0; axis < rc_min(t->axes, RC_MAX_AXES); axis++)
        used += snprintf(shape.text + used, sizeof shape.text - used, "%s%" PRId64,
                         axis > 0 ? ", " : "", t->shape[axis]);
    snprintf(shape.text + used, sizeof shape.text - used, t->axes > RC_MAX_AXES ? ", ...]" : "]");
    return shape;
}

static rc_status check_type(const rc_stored_tensor *t, rc_error *err) {
    if (!t->type)
        return RC_FAIL(err, RC_INVALID, "no tensor \"%s\"%s", t->name,
                       t->name[0] == 'd' && strcmp(t->name, rc_tensor_names[RC_DOUT]) != 0
                           ? "; gradients may be missing only under --forward-only"
                           : "");
    if (!rc_stored_is_float(t))
        return RC_FAIL(err, RC_INVALID, "%s has dtype %.20s; use BF16, F16, F32 or F64", t->name,
                       t->type);
    return RC_OK;
}

static rc_status read_rows(const rc_safetensors *file, const rc_case *c, const rc_tensors *shard,
                           rc_tensor tensor, rc_error *err) {
    const rc_stored_tensor wanted = stored_form(c, shard, tensor);
    const rc_stored_tensor found = rc_safetensors_find(file, wanted.name);
    RC_TRY(check_type(&found, err));
    if (found.axes != wanted.axes || memcmp(found.shape, wanted.shape, sizeof found.shape) != 0)
        return RC_FAIL(err, RC_INVALID, "%s has shape %s, not %s (rows, %s, %s)", found.name,
                       shape_of(&found).text, shape_of(&wanted).text,
                       rc_tensor_heads(c, tensor) == c->heads ? "heads" : "kv_heads",
                       rc_tensor_channels(c, tensor) == c->head_dim ? "head_dim" : "v_head_dim");
    return rc_safetensors_read_as(file, &found, shard->dtype, shard->data[tensor], err);
}

static rc_status read_per_head(const rc_safetensors *file, const rc_case *c, const char *name,
                               double *values, rc_error *err) {
    const rc_stored_tensor found = rc_safetensors_find(file, name);
    RC_TRY(check_type(&found, err));
    if (found.axes != 1 || found.elements != c->heads)
        return RC_FAIL(err, RC_INVALID, "%s has shape %s, not [%" PRId64 "] (heads)", name,
                       shape_of(&found).text, c->heads);
    return rc_safetensors_read(file, &found, values, err);
}

static rc_status name_file(const rc_path *path, rc_status status, rc_error *err) {
    return status == RC_OK ? RC_OK
                           : RC_FAIL(err, status, "%s: %s", rc_path_name(path->text), err->message);
}

rc_status rc_shard_read_inputs(const char *run, const rc_case *c, int32_t rank,
                               const rc_tensors *shard, rc_error *err) {
    const rc_path path = rc_shard_input_path(run, c, rank);
    rc_safetensors file;
    rc_status status = rc_safetensors_open(path.text, &file, err);
    for (rc_tensor t = RC_Q; t < RC_OUT && status == RC_OK; t++)
        status = read_rows(&file, c, shard, t, err);
    if (status == RC_OK && c->sinks)
        status = read_per_head(&file, c, "sinks", shard->sinks, err);
    rc_safetensors_close(&file);
    return name_file(&path, status, err);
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
                   "lse has shape %s, not [%" PRId64 ", %" PRId64 "] (heads, rows), its transpose, "
                   "or [%" PRId64 ", %" PRId64 ", %" PRId64 " or more] (sequences, heads, longest)",
                   shape_of(lse).text, c->heads, rows->rows, c->sequences, c->heads, longest);
}

static rc_status read_lse(const rc_safetensors *file, const rc_case *c, const rc_shard *rows,
                          rc_pool *pool, const rc_tensors *results, rc_error *err) {
    const rc_stored_tensor lse = rc_safetensors_find(file, rc_tensor_names[RC_LSE]);
    RC_TRY(check_type(&lse, err));
    rc_dtype dtype = rc_tensor_dtype(results, RC_LSE);
    int64_t *lengths = rc_pool_alloc(pool, rc_max(rows->rows, c->sequences + 1), sizeof *lengths);
    void *values = rc_pool_alloc(pool, lse.elements, rc_dtype_size(dtype));
    if (!lengths || !values)
        return RC_OUT_OF_MEMORY(err);
    rc_batch batch;
    RC_TRY(find_lse_batch(&lse, c, rows, lengths, &batch, err));
    RC_TRY(rc_safetensors_read_as(file, &lse, dtype, values, err));
    rc_batch_copy_lse(&batch, RC_PACK, values, results->data[RC_LSE], c->heads,
                      rc_dtype_size(dtype));
    return RC_OK;
}

static rc_dtype dtype_for_all(const rc_safetensors *file, const rc_case *c, rc_tensor end) {
    rc_tensors all = {.dtype = c->dtype};
    for (rc_tensor t = RC_OUT; t < end; t++) {
        const rc_stored_tensor found = rc_safetensors_find(file, rc_tensor_names[t]);
        if (found.type && rc_stored_is_float(&found) && all.dtype != RC_FP64 &&
            rc_stored_dtype(&found) != rc_tensor_dtype(&all, t))
            all.dtype = rc_dtype_wide(rc_stored_dtype(&found));
    }
    return all.dtype;
}

static rc_status read_results(const rc_safetensors *file, const rc_case *c, const rc_layout *layout,
                              int32_t rank, rc_tensor end, rc_pool *pool, rc_tensors *results,
                              rc_error *err) {
    *results = rc_tensors_of_rank(layout, rank, dtype_for_all(file, c, end));
    for (rc_tensor t = RC_OUT; t < end; t++) {
        const rc_stored_tensor found = rc_safetensors_find(file, rc_tensor_names[t]);
        if (t == RC_LSE && !found.type)
            continue;
        results->data[t] = rc_pool_alloc(pool, 1, rc_tensor_bytes(c, results, t));
        if (!results->data[t])
            return RC_OUT_OF_MEMORY(err);
        /* Autograd may give a rank without rows no gradients, and none could be wrong. */
        if (rc_tensor_rows(results, t) == 0 && (!found.type || found.elements == 0))
            continue;
        RC_TRY(t == RC_LSE ? read_lse(file, c, &layout->shards[rank], pool, results, err)
                           : read_rows(file, c, results, t, err));
    }
    if (!c->sinks || end < RC_TENSORS)
        return RC_OK;
    results->dsinks = rc_pool_zeros(pool, c->heads, sizeof *results->dsinks);
    if (!results->dsinks)
        return RC_OUT_OF_MEMORY(err);
    bool idle = results->rows == 0 && !rc_safetensors_find(file, rc_tensor_names[RC_DSINKS]).type;
    return idle ? RC_OK : read_per_head(file, c, rc_tensor_names[RC_DSINKS], results->dsinks, err);
}

rc_status rc_shard_read_results(const char *run, const rc_case *c, const rc_layout *layout,
                                int32_t rank, bool forward_only, rc_pool *pool, rc_tensors *results,
                                rc_error *err) {
    const rc_path path = rc_path_of_rank(run, RC_FILE_OUT, rank);
    rc_safetensors file;
    rc_status status = rc_safetensors_open(path.text, &file, err);
    if (status == RC_OK)
        status = read_results(&file, c, layout, rank, forward_only ? RC_DQ : RC_TENSORS, pool,
                              results, err);
    rc_safetensors_close(&file);
    return name_file(&path, status, err);
}
