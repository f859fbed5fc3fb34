#include "conformance/protocol/shard_file.h"

#include "conformance/formats/stored_results.h"
#include "conformance/protocol/rank_files.h"
#include "reference/base/integer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static rc_stored_tensor stored_form(const rc_case *c, const rc_tensors *shard, rc_tensor tensor) {
    const char *name = rc_tensor_table[tensor].name;
    const char *type = rc_stored_type_name(rc_tensor_dtype(shard, tensor));
    if (rc_tensor_is_per_head(tensor))
        return (rc_stored_tensor){name, type, .axes = 1, .shape = {c->heads}};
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
            if (c->top_k > 0)
                add(&file,
                    (rc_stored_tensor){"key_indices", "I32", 2, .shape = {shard->rows, c->top_k}},
                    queries->key_indices);
        } else {
            for (rc_tensor t = RC_Q; t < RC_ROW_INPUTS_END; t++)
                add(&file, stored_form(c, shard, t), shard->data[t]);
            if (c->sinks)
                add_list(&file, "sinks", rc_stored_type_name(c->dtype), c->heads, sinks);
        }
    if (c->sinks)
        rc_dtype_convert(sinks, c->dtype, shard->data[RC_SINKS], RC_FP64, c->heads);
    return rc_safetensors_write(rc_shard_input_path(run, c, rank).text, file.tensors, file.values,
                                file.count, err);
}

rc_status rc_shard_write_results(const char *run, const rc_case *c, const rc_layout *layout,
                                 int32_t rank, const rc_tensors *shard, rc_error *err) {
    static const rc_tensor widest_first[] = {RC_DSINKS, RC_LSE, RC_OUT, RC_DQ, RC_DK, RC_DV};
    contents file = {.count = 0};
    if (c->layout == RC_OWN)
        add_list(&file, "token", "I64", shard->rows, layout->shards[rank].token);
    if (c->layout == RC_OWN && c->kv_lengths)
        add_list(&file, "kv_token", "I64", shard->key_rows, layout->key_shards[rank].token);
    for (int i = 0; i < RC_COUNT(widest_first); i++)
        if (rc_tensor_is_used(c, widest_first[i]))
            add(&file, stored_form(c, shard, widest_first[i]), shard->data[widest_first[i]]);
    return rc_safetensors_write(rc_path_of_rank(run, RC_FILE_OUT, rank).text, file.tensors,
                                file.values, file.count, err);
}

static rc_status check_rows(const rc_safetensors *file, const rc_case *c, const rc_tensors *shard,
                            rc_tensor tensor, rc_error *err) {
    const rc_stored_tensor wanted = stored_form(c, shard, tensor);
    const rc_stored_tensor found = rc_safetensors_find(file, wanted.name);
    RC_TRY(rc_stored_check_type(&found, err));
    if (found.axes == wanted.axes && memcmp(found.shape, wanted.shape, sizeof found.shape) == 0)
        return RC_OK;
    if (rc_tensor_is_per_head(tensor))
        return RC_FAIL(err, RC_INVALID, "%s has shape %s, not %s (heads)", found.name,
                       rc_stored_shape(&found).text, rc_stored_shape(&wanted).text);
    return RC_FAIL(err, RC_INVALID, "%s has shape %s, not %s (rows, %s, %s)", found.name,
                   rc_stored_shape(&found).text, rc_stored_shape(&wanted).text,
                   rc_tensor_heads(c, tensor) == c->heads ? "heads" : "kv_heads",
                   rc_tensor_channels(c, tensor) == c->head_dim ? "head_dim" : "v_head_dim");
}

static rc_status read_rows(const rc_safetensors *file, const rc_tensors *shard, rc_tensor tensor,
                           rc_error *err) {
    const rc_stored_tensor found = rc_safetensors_find(file, rc_tensor_table[tensor].name);
    return rc_safetensors_read_as(file, &found, rc_tensor_dtype(shard, tensor), shard->data[tensor],
                                  err);
}

static rc_status read_input(const rc_safetensors *file, const rc_case *c, const rc_tensors *shard,
                            rc_tensor tensor, rc_error *err) {
    RC_TRY(check_rows(file, c, shard, tensor, err));
    RC_TRY(read_rows(file, shard, tensor, err));
    int64_t channels = rc_tensor_channels(c, tensor), heads = rc_tensor_heads(c, tensor);
    double values[RC_MAX_HEAD_DIM];
    for (int64_t i = 0; i < rc_tensor_rows(shard, tensor) * heads; i++) {
        rc_dtype_convert(values, RC_FP64, rc_tensor_at(c, shard, tensor, i / heads, i % heads),
                         rc_tensor_dtype(shard, tensor), channels);
        for (int64_t channel = 0; channel < channels; channel++)
            if (!isfinite(values[channel]))
                return RC_FAIL(err, RC_INVALID,
                               "%s holds %g in row %" PRId64 "; inputs must be finite",
                               rc_tensor_table[tensor].name, values[channel], i / heads);
    }
    return RC_OK;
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
        status = rc_tensor_is_used(c, t) ? read_input(&file, c, shard, t, err) : RC_OK;
    rc_safetensors_close(&file);
    return name_file(&path, status, err);
}

static rc_dtype dtype_for_all(const rc_safetensors *file, const rc_case *c, rc_tensor end) {
    rc_tensors all = {.dtype = c->dtype};
    for (rc_tensor t = RC_OUT; t < end && t < RC_ROW_RESULTS_END; t++) {
        const rc_stored_tensor found = rc_safetensors_find(file, rc_tensor_table[t].name);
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
        const rc_stored_tensor found = rc_safetensors_find(file, rc_tensor_table[t].name);
        if (!rc_tensor_is_used(c, t) || (t == RC_LSE && !found.type))
            continue;
        /* Autograd may give a rank without rows no gradients, and none could be wrong. */
        bool empty = (rc_tensor_is_per_key(t) ? results->key_rows : results->rows) == 0 &&
                     (!found.type || found.elements == 0);
        if (!empty && t != RC_LSE)
            RC_TRY(check_rows(file, c, results, t, err));
        results->data[t] =
            (empty ? rc_pool_zeros : rc_pool_alloc)(pool, 1, rc_tensor_bytes(c, results, t));
        if (!results->data[t])
            return RC_OUT_OF_MEMORY(err);
        if (!empty)
            RC_TRY(t == RC_LSE
                       ? rc_stored_read_lse(file, c, &layout->shards[rank], pool, results, err)
                       : read_rows(file, results, t, err));
    }
    return RC_OK;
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
