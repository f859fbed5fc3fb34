#include "conformance/files/user_tensors.h"

#include "conformance/files/case_json.h"
#include "conformance/files/stored_results.h"
#include "reference/exact/attention.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Two lengths as Jansson holds them, and again in the case. */
static const double json_bytes_per_sequence = 128;

static const rc_batch *batch_of(const rc_user_tensors *user, rc_tensor tensor) {
    return rc_tensor_is_per_key(tensor) ? &user->key_batch : &user->batch;
}

static int64_t places_of(const rc_batch *batch) {
    return batch->samples * batch->length;
}

static bool has_padding(const rc_user_tensors *user, rc_tensor tensor) {
    return rc_tensor_rows(&user->packed, tensor) < places_of(batch_of(user, tensor));
}

static size_t row_bytes(const rc_case *c, rc_tensor tensor) {
    return rc_tensor_heads(c, tensor) * rc_tensor_channels(c, tensor) * sizeof(double);
}

/* The shape that a tensor has in the user's files. */
static rc_stored_tensor shape_of(const rc_user_tensors *user, rc_tensor tensor) {
    const rc_batch *batch = batch_of(user, tensor);
    int64_t heads = rc_tensor_heads(&user->c, tensor),
            channels = rc_tensor_channels(&user->c, tensor);
    rc_stored_tensor t = {rc_tensor_names[tensor], rc_stored_type_name(RC_FP64),
                          .elements = places_of(batch) * heads * channels};
    if (user->padded)
        t.shape[t.axes++] = batch->samples;
    if (tensor != RC_LSE)
        t.shape[t.axes++] = batch->length;
    t.shape[t.axes++] = heads;
    t.shape[t.axes++] = tensor == RC_LSE ? batch->length : channels;
    return t;
}

static rc_status check_axes(const rc_stored_tensor *t, int64_t axes, rc_error *err) {
    RC_TRY(rc_stored_check_type(t, err));
    if (t->axes != axes || (t->axes != 3 && t->axes != 4))
        return RC_FAIL(err, RC_INVALID,
                       "%s has %" PRId64 " axes; all tensors must be [rows, heads, dim], or all "
                       "[batch, length, heads, dim]",
                       t->name, t->axes);
    return RC_OK;
}

static rc_status check_shape(const rc_user_tensors *user, const rc_stored_tensor *t,
                             rc_tensor tensor, rc_error *err) {
    rc_stored_tensor wanted = shape_of(user, tensor);
    for (int64_t axis = 0; axis < wanted.axes; axis++)
        if (t->shape[axis] != wanted.shape[axis])
            return RC_FAIL(err, RC_INVALID,
                           "axis %" PRId64 " of %s has size %" PRId64 ", where the other tensors "
                           "call for %" PRId64 "; the axes are %s, heads, dim",
                           axis, t->name, t->shape[axis], wanted.shape[axis],
                           user->padded ? "batch, length" : "rows");
    return RC_OK;
}

/* Sets a key from the file, unless the user gave another value for it. */
static rc_status take_key(json_t *keys, const char *key, int64_t value, rc_error *err) {
    json_t *given = json_object_get(keys, key);
    if (given && json_integer_value(given) != value)
        return RC_FAIL(err, RC_INVALID, "its shapes give %s %" PRId64 ", not %" PRId64, key, value,
                       (int64_t)json_integer_value(given));
    json_object_set_new(keys, key, json_integer(value));
    return RC_OK;
}

/* A side's rows, and any lengths that the user gave for it. */
static rc_status start_sequences(const rc_stored_tensor *t, const json_t *keys, const char *key,
                                 rc_pool *pool, rc_sequences *sequences, rc_error *err) {
    const int64_t *rows = t->shape + t->axes - 3;
    *sequences =
        (rc_sequences){.batch = {.samples = t->axes == 4 ? rows[-1] : 1, .length = rows[0]}};
    if (sequences->batch.samples > RC_MAX_SEQUENCES || rows[0] > RC_MAX_ROWS ||
        places_of(&sequences->batch) > RC_MAX_ROWS)
        return RC_FAIL(err, RC_INVALID, "%s has more than %d samples or %d rows", t->name,
                       RC_MAX_SEQUENCES, RC_MAX_ROWS);
    if (sequences->batch.samples == 0 || rows[1] == 0 || rows[2] == 0)
        return RC_FAIL(err, RC_INVALID, "%s has shape %s; only its rows may be 0", t->name,
                       rc_stored_shape(t).text);
    if (rows[1] > RC_MAX_HEADS)
        return RC_FAIL(err, RC_INVALID,
                       "%s has %" PRId64 " heads, above the limit of %d; if that axis is its "
                       "length, transpose it to come before the heads",
                       t->name, rows[1], RC_MAX_HEADS);
    if (!json_object_get(keys, key))
        return RC_OK;
    rc_case c;
    json_t *alone = json_pack("{sO}", "lengths", json_object_get(keys, key));
    rc_status status = rc_case_from_json(alone, pool, &c, err);
    json_decref(alone);
    if (status != RC_OK)
        return RC_FAIL(err, status, "%s%s", strcmp(key, "lengths") == 0 ? "" : "kv_", err->message);
    sequences->origin = key;
    sequences->lengths = c.lengths;
    sequences->count = c.sequences;
    return RC_OK;
}

/* Nothing in a file says which axis is which, and PyTorch's own attention has the heads first. */
static rc_status check_axis_order(const rc_stored_tensor *q, const rc_sequences *of_q,
                                  const json_t *keys, rc_user_tensors *user, rc_error *err) {
    enum { MOST_LIKELY_HEADS = 128 };
    int64_t length = of_q->batch.length, heads = q->shape[q->axes - 2];
    if (heads <= length || length == 0 || of_q->origin || of_q->batch.starts ||
        json_object_get(keys, "heads"))
        return RC_OK;
    rc_error_set(
        &user->doubt,
        "q has shape %s, which says %" PRId64 " heads and a length of %" PRId64
        "; if the heads come first, transpose the tensors, and if not, give --heads %" PRId64,
        rc_stored_shape(q).text, heads, length, heads);
    return heads > MOST_LIKELY_HEADS ? RC_FAIL(err, RC_INVALID, "%s", user->doubt.message) : RC_OK;
}

static void look_for_dout(const rc_safetensors *file, const rc_stored_tensor *stored,
                          rc_user_tensors *user) {
    rc_stored_tensor wanted = stored[RC_Q];
    wanted.shape[wanted.axes - 1] = stored[RC_V].shape[wanted.axes - 1];
    const char *name;
    const json_t *entry;
    json_object_foreach(file->header, name, entry) {
        bool known = false;
        for (rc_tensor t = 0; t < RC_TENSORS; t++)
            known |= strcmp(name, rc_tensor_names[t]) == 0;
        if (known || !json_is_array(json_object_get(entry, "shape")))
            continue;
        const rc_stored_tensor other = rc_safetensors_find(file, name);
        if (strcmp(rc_stored_shape(&other).text, rc_stored_shape(&wanted).text) == 0)
            rc_error_set(&user->like_dout, "%s", name);
    }
}

static rc_status read_sequences(const rc_safetensors *file, const rc_stored_tensor *stored,
                                json_t *keys, rc_pool *pool, rc_user_tensors *user, rc_error *err) {
    rc_sequences of_q, of_k;
    RC_TRY(start_sequences(&stored[RC_Q], keys, "lengths", pool, &of_q, err));
    RC_TRY(start_sequences(&stored[RC_K], keys, "kv_lengths", pool, &of_k, err));
    if (of_q.batch.samples != of_k.batch.samples)
        return RC_FAIL(err, RC_INVALID, "q has %" PRId64 " samples, and k has %" PRId64,
                       of_q.batch.samples, of_k.batch.samples);
    RC_TRY(rc_sequences_find(file, user->padded, pool, &of_q, &of_k, err));
    RC_TRY(check_axis_order(&stored[RC_Q], &of_q, keys, user, err));
    RC_TRY(rc_memory_check(json_bytes_per_sequence * (double)of_q.count, err));
    user->batch = of_q.batch;
    user->key_batch = of_k.batch;
    json_object_set_new(keys, "lengths", rc_integers_to_json(of_q.lengths, of_q.count));
    json_object_set_new(keys, "kv_lengths", rc_integers_to_json(of_k.lengths, of_k.count));
    return RC_OK;
}

static rc_status read_case(const rc_safetensors *file, const rc_stored_tensor *stored, json_t *keys,
                           rc_pool *pool, rc_user_tensors *user, rc_error *err) {
    int64_t dim = stored[RC_Q].axes - 1;
    user->padded = stored[RC_Q].axes == 4;
    RC_TRY(read_sequences(file, stored, keys, pool, user, err));
    RC_TRY(take_key(keys, "heads", stored[RC_Q].shape[dim - 1], err));
    RC_TRY(take_key(keys, "kv_heads", stored[RC_K].shape[dim - 1], err));
    RC_TRY(take_key(keys, "head_dim", stored[RC_Q].shape[dim], err));
    RC_TRY(take_key(keys, "v_head_dim", stored[RC_V].shape[dim], err));
    json_object_update_missing_new(
        keys, json_pack("{ss sb}", "dtype", rc_dtype_names[rc_stored_dtype(&stored[RC_Q])], "sinks",
                        rc_safetensors_find(file, "sinks").type != NULL));
    RC_TRY(rc_case_from_json(keys, pool, &user->c, err));
    return rc_case_check(&user->c, err);
}

/* From a tensor of `batch`, in rows or else in the order of lse. */
static rc_status read_packed(const rc_safetensors *file, const rc_stored_tensor *stored,
                             const rc_batch *batch, rc_tensor tensor, const rc_user_tensors *user,
                             rc_error *err) {
    rc_pool scratch = {0};
    void *packed = user->packed.data[tensor];
    double *values;
    rc_status status = rc_safetensors_load(file, stored, &scratch, &values, err);
    if (status == RC_OK && tensor == RC_LSE)
        rc_batch_copy_lse(batch, RC_PACK, values, packed, user->c.heads, sizeof *values);
    else if (status == RC_OK)
        rc_batch_copy_rows(batch, RC_PACK, values, packed, row_bytes(&user->c, tensor));
    rc_pool_free(&scratch);
    return status;
}

static rc_status read_rows(const rc_safetensors *file, rc_tensor tensor,
                           const rc_user_tensors *user, rc_error *err) {
    const rc_stored_tensor stored = rc_safetensors_find(file, rc_tensor_names[tensor]);
    RC_TRY(check_axes(&stored, 3 + user->padded, err));
    RC_TRY(check_shape(user, &stored, tensor, err));
    return has_padding(user, tensor)
               ? read_packed(file, &stored, batch_of(user, tensor), tensor, user, err)
               : rc_safetensors_read(file, &stored, user->packed.data[tensor], err);
}

static rc_status read_inputs(const rc_safetensors *file, json_t *keys, rc_pool *pool,
                             rc_user_tensors *user, rc_error *err) {
    rc_stored_tensor stored[RC_OUT];
    for (rc_tensor t = RC_Q; t < RC_OUT; t++)
        stored[t] = rc_safetensors_find(file, rc_tensor_names[t]);
    for (rc_tensor t = RC_Q; t < RC_DOUT; t++) {
        if (!stored[t].type)
            return RC_FAIL(err, RC_INVALID, "no tensor \"%s\"; q, k and v are needed",
                           stored[t].name);
        RC_TRY(check_axes(&stored[t], stored[RC_Q].axes, err));
    }
    RC_TRY(read_case(file, stored, keys, pool, user, err));

    /* Padding counts too: the results are padded once the reference has freed its keys. */
    const rc_tensors places = {.rows = places_of(&user->batch),
                               .key_rows = places_of(&user->key_batch)};
    if (rc_memory_check(rc_exact_bytes(&user->c, places), err) != RC_OK)
        return RC_FAIL(err, RC_UNAVAILABLE, "q of shape %s %s", rc_stored_shape(&stored[RC_Q]).text,
                       err->message);
    user->packed = rc_tensors_alloc(&user->c, rc_tensors_whole(&user->c, RC_FP64), pool);
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    if (!stored[RC_DOUT].type)
        user->packed.data[RC_DOUT] = NULL;
    for (rc_tensor t = RC_Q; t < RC_OUT && stored[t].type; t++)
        RC_TRY(read_rows(file, t, user, err));
    if (!stored[RC_DOUT].type)
        look_for_dout(file, stored, user);
    if (user->c.sinks)
        RC_TRY(rc_stored_read_per_head(file, &user->c, "sinks", user->packed.sinks, err));
    return rc_exact_check_inputs(&user->c, &user->packed, err);
}

static rc_status name_file(const char *path, rc_status status, rc_error *err) {
    return status == RC_OK ? RC_OK : RC_FAIL(err, status, "%s: %s", path, err->message);
}

rc_status rc_user_tensors_read(const char *path, json_t *keys, rc_pool *pool, rc_user_tensors *user,
                               rc_error *err) {
    rc_safetensors file;
    json_t *own_keys = json_copy(keys);
    *user = (rc_user_tensors){0};
    rc_status status = rc_safetensors_open(path, &file, err);
    if (status == RC_OK)
        status = read_inputs(&file, own_keys, pool, user, err);
    rc_safetensors_close(&file);
    json_decref(own_keys);
    return name_file(path, status, err);
}

/* [batch, length, heads]: each head is a tensor of rows with one element. */
static rc_status read_lse_by_rows(const rc_safetensors *file, const rc_stored_tensor *lse,
                                  const rc_user_tensors *user, rc_pool *scratch, rc_error *err) {
    int64_t heads = user->c.heads, rows = user->packed.rows;
    double *padded, *by_row = rc_pool_alloc(scratch, rows * heads, sizeof *by_row);
    if (!by_row)
        return RC_OUT_OF_MEMORY(err);
    RC_TRY(rc_safetensors_load(file, lse, scratch, &padded, err));
    rc_batch_copy_rows(&user->batch, RC_PACK, padded, by_row, heads * sizeof *by_row);
    for (int64_t i = 0; i < rows * heads; i++)
        *(double *)rc_tensor_at(&user->c, &user->packed, RC_LSE, i / heads, i % heads) = by_row[i];
    return RC_OK;
}

/* A batch's own shapes come first, then those of a rank that holds every token. */
static rc_status read_lse(const rc_safetensors *file, const rc_user_tensors *user, rc_pool *scratch,
                          rc_error *err) {
    const rc_stored_tensor lse = rc_safetensors_find(file, rc_tensor_names[RC_LSE]);
    const int64_t *shape = lse.shape;
    RC_TRY(rc_stored_check_type(&lse, err));
    rc_batch batch = user->batch;
    bool batched = user->padded && (lse.axes == 3 || (lse.axes == 4 && shape[3] == 1)) &&
                   shape[0] == batch.samples;
    if (batched && shape[1] == user->c.heads && shape[2] >= batch.length) {
        batch.length = shape[2];
        return read_packed(file, &lse, &batch, RC_LSE, user, err);
    }
    if (batched && shape[1] == batch.length && shape[2] == user->c.heads)
        return read_lse_by_rows(file, &lse, user, scratch, err);
    rc_case unsharded = user->c;
    unsharded.ranks = unsharded.ulysses = 1;
    unsharded.layout = RC_CONTIGUOUS;
    unsharded.uneven = RC_SPLIT;
    rc_status status = rc_stored_read_lse(file, &unsharded, &(rc_shard){.rows = user->packed.rows},
                                          scratch, &user->packed, err);
    const rc_stored_tensor wanted = shape_of(user, RC_LSE);
    if (status == RC_INVALID && user->padded)
        rc_error_set(err, "%s, or %s (batch, heads, length)", err->message,
                     rc_stored_shape(&wanted).text);
    return status;
}

static rc_status read_results(const rc_safetensors *file, bool forward_only, rc_pool *scratch,
                              rc_user_tensors *user, rc_error *err) {
    for (rc_tensor t = RC_OUT; t < RC_TENSORS; t++)
        if (t == RC_LSE ? !rc_safetensors_find(file, rc_tensor_names[t]).type
                        : t >= RC_DQ && forward_only)
            user->packed.data[t] = NULL;
        else
            RC_TRY(t == RC_LSE ? read_lse(file, user, scratch, err)
                               : read_rows(file, t, user, err));
    if (forward_only || !user->c.sinks)
        return RC_OK;
    return rc_stored_read_per_head(file, &user->c, rc_tensor_names[RC_DSINKS], user->packed.dsinks,
                                   err);
}

rc_status rc_user_tensors_read_results(const char *path, bool forward_only, rc_user_tensors *user,
                                       rc_error *err) {
    rc_safetensors file;
    rc_pool scratch = {0};
    rc_status status = rc_safetensors_open(path, &file, err);
    if (status == RC_OK)
        status = read_results(&file, forward_only, &scratch, user, err);
    rc_safetensors_close(&file);
    rc_pool_free(&scratch);
    return name_file(path, status, err);
}

/* The tensor as the user's files hold it, or NULL if the pool runs out. */
static const double *unpacked(const rc_user_tensors *user, rc_tensor tensor, rc_pool *pool) {
    void *packed = user->packed.data[tensor];
    if (!has_padding(user, tensor) && tensor != RC_LSE)
        return packed;
    int64_t elements = shape_of(user, tensor).elements;
    double *padded = rc_pool_alloc(pool, elements, sizeof *padded);
    if (!padded)
        return NULL;
    for (int64_t i = 0; i < elements; i++)
        padded[i] = tensor == RC_LSE ? -INFINITY : 0;
    if (tensor == RC_LSE)
        rc_batch_copy_lse(&user->batch, RC_UNPACK, padded, packed, user->c.heads, sizeof *padded);
    else
        rc_batch_copy_rows(batch_of(user, tensor), RC_UNPACK, padded, packed,
                           row_bytes(&user->c, tensor));
    return padded;
}

rc_status rc_user_tensors_write(const char *path, const rc_user_tensors *user, rc_error *err) {
    rc_stored_tensor shapes[RC_ALL_TENSORS - RC_OUT];
    const void *values[RC_ALL_TENSORS - RC_OUT];
    bool has_gradients = user->packed.data[RC_DOUT];
    int count = (has_gradients ? RC_TENSORS : RC_DQ) - RC_OUT;
    rc_pool pool = {0};
    for (int i = 0; i < count; i++) {
        shapes[i] = shape_of(user, RC_OUT + i);
        values[i] = unpacked(user, RC_OUT + i, &pool);
    }
    if (has_gradients && user->c.sinks) {
        shapes[count] = (rc_stored_tensor){rc_tensor_names[RC_DSINKS], rc_stored_type_name(RC_FP64),
                                           1, .shape = {user->c.heads}};
        values[count++] = user->packed.dsinks;
    }
    rc_status status = pool.exhausted ? RC_OUT_OF_MEMORY(err)
                                      : rc_safetensors_write(path, shapes, values, count, err);
    rc_pool_free(&pool);
    return status;
}
