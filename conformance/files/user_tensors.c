#include "conformance/files/user_tensors.h"

#include "conformance/files/case_json.h"
#include "reference/exact/attention.h"

#include <inttypes.h>
#include <math.h>

/* Products of three such values, times the scale and the number of terms, stay finite in fp64. */
static const double largest_input = 1e90;

/* The shape that a tensor has in the user's files. */
static rc_stored_tensor shape_of(const rc_user_tensors *user, rc_tensor tensor) {
    rc_stored_tensor t = {.name = rc_tensor_names[tensor], .type = rc_stored_type_name(RC_FP64)};
    if (user->padded)
        t.shape[t.axes++] = user->batch.samples;
    if (tensor != RC_LSE)
        t.shape[t.axes++] = user->batch.length;
    t.shape[t.axes++] = rc_tensor_heads(&user->c, tensor);
    t.shape[t.axes++] = tensor == RC_LSE ? user->batch.length : user->c.head_dim;
    t.elements = user->batch.samples * user->batch.length * rc_tensor_heads(&user->c, tensor) *
                 rc_tensor_channels(&user->c, tensor);
    return t;
}

static rc_status check_axes(const rc_stored_tensor *t, const rc_stored_tensor *q, rc_error *err) {
    if (!t->type)
        return RC_FAIL(err, RC_INVALID, "no tensor \"%s\"; q, k and v are needed", t->name);
    if (!rc_stored_is_float(t))
        return RC_FAIL(err, RC_INVALID, "%s has dtype %.20s; use BF16, F16, F32 or F64", t->name,
                       t->type);
    if (t->axes != q->axes || (t->axes != 3 && t->axes != 4))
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

static rc_status read_case(const rc_safetensors *file, const rc_stored_tensor *stored, json_t *keys,
                           rc_pool *pool, rc_user_tensors *user, rc_error *err) {
    user->padded = stored[RC_Q].axes == 4;
    const int64_t *q = stored[RC_Q].shape + user->padded, *k = stored[RC_K].shape + user->padded;
    rc_sequences sequences = {.batch = {.samples = user->padded ? q[-1] : 1, .length = q[0]}};
    if (sequences.batch.samples > RC_MAX_SEQUENCES || q[0] > RC_MAX_ROWS)
        return RC_FAIL(err, RC_INVALID, "q has more than %d samples or %d rows", RC_MAX_SEQUENCES,
                       RC_MAX_ROWS);
    if (q[1] > RC_MAX_HEADS)
        return RC_FAIL(err, RC_INVALID,
                       "q has %" PRId64 " heads, above the limit of %d; if that axis is its "
                       "length, transpose it to come before the heads",
                       q[1], RC_MAX_HEADS);
    RC_TRY(take_key(keys, "heads", q[1], err));
    RC_TRY(take_key(keys, "kv_heads", k[1], err));
    RC_TRY(take_key(keys, "head_dim", q[2], err));
    bool has_lengths = json_object_get(keys, "lengths");
    if (!has_lengths)
        json_object_set_new(keys, "lengths", json_integer(0));
    RC_TRY(rc_case_from_json(keys, pool, &user->c, err));

    if (user->c.sinks || user->c.kv_lengths || user->c.v_head_dim || user->c.prefix_lengths)
        return RC_FAIL(err, RC_INVALID,
                       "files cannot have sinks, kv_lengths, prefix_lengths or v_head_dim");
    sequences.lengths = has_lengths ? user->c.lengths : NULL;
    sequences.count = user->c.sequences;
    RC_TRY(rc_sequences_find(file, user->padded, pool, &sequences, err));
    user->batch = sequences.batch;
    user->c.lengths = sequences.lengths;
    user->c.sequences = sequences.count;
    return rc_case_check(&user->c, err);
}

static size_t row_bytes(const rc_case *c, rc_tensor tensor) {
    return rc_tensor_heads(c, tensor) * c->head_dim * sizeof(double);
}

static rc_status check_values(const rc_user_tensors *user, rc_tensor tensor, rc_error *err) {
    const double *values = user->packed.data[tensor];
    int64_t dim = user->c.head_dim, heads = rc_tensor_heads(&user->c, tensor);
    for (int64_t i = 0; i < user->packed.rows * heads * dim; i++)
        if (!(fabs(values[i]) <= largest_input))
            return RC_FAIL(err, RC_INVALID,
                           "%s holds %g at token %" PRId64 ", head %" PRId64 ", dim %" PRId64
                           "; inputs must be finite and below %g",
                           rc_tensor_names[tensor], values[i], i / dim / heads, i / dim % heads,
                           i % dim, largest_input);
    return RC_OK;
}

static bool has_padding(const rc_user_tensors *user) {
    return user->packed.rows < user->batch.samples * user->batch.length;
}

static rc_status read_tensor(const rc_safetensors *file, const rc_stored_tensor *stored,
                             rc_tensor tensor, const rc_user_tensors *user, rc_error *err) {
    rc_pool scratch = {0};
    void *packed = user->packed.data[tensor];
    void *values =
        has_padding(user) ? rc_pool_alloc(&scratch, stored->elements, sizeof(double)) : packed;
    rc_status status =
        values ? rc_safetensors_read(file, stored, values, err) : RC_OUT_OF_MEMORY(err);
    if (status == RC_OK && values != packed)
        rc_batch_copy_rows(&user->batch, RC_PACK, values, packed, row_bytes(&user->c, tensor));
    rc_pool_free(&scratch);
    return status == RC_OK ? check_values(user, tensor, err) : status;
}

static rc_status read_file(const rc_safetensors *file, json_t *keys, rc_pool *pool,
                           rc_user_tensors *user, rc_error *err) {
    rc_stored_tensor stored[RC_OUT];
    for (rc_tensor t = RC_Q; t < RC_OUT; t++)
        stored[t] = rc_safetensors_find(file, rc_tensor_names[t]);
    rc_tensor end = stored[RC_DOUT].type ? RC_OUT : RC_DOUT;
    for (rc_tensor t = RC_Q; t < end; t++)
        RC_TRY(check_axes(&stored[t], &stored[RC_Q], err));
    RC_TRY(read_case(file, stored, keys, pool, user, err));
    for (rc_tensor t = RC_Q; t < end; t++)
        RC_TRY(check_shape(user, &stored[t], t, err));

    /* Padding counts too: the results are padded once the reference has freed its keys. */
    int64_t places = user->batch.samples * user->batch.length;
    RC_TRY(rc_memory_check(
        rc_exact_bytes(&user->c, (rc_tensors){.rows = places, .key_rows = places}), err));
    user->packed = rc_tensors_alloc(&user->c, rc_tensors_whole(&user->c, RC_FP64), pool);
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    if (!stored[RC_DOUT].type)
        user->packed.data[RC_DOUT] = NULL;
    for (rc_tensor t = RC_Q; t < end; t++)
        RC_TRY(read_tensor(file, &stored[t], t, user, err));
    return RC_OK;
}

rc_status rc_user_tensors_read(const char *path, json_t *keys, rc_pool *pool, rc_user_tensors *user,
                               rc_error *err) {
    rc_safetensors file;
    json_t *own_keys = json_copy(keys);
    rc_status status = rc_safetensors_open(path, &file, err);
    if (status == RC_OK)
        status = read_file(&file, own_keys, pool, user, err);
    rc_safetensors_close(&file);
    json_decref(own_keys);
    return status == RC_OK ? RC_OK : RC_FAIL(err, status, "%s: %s", path, err->message);
}

/* The tensor as the user's files hold it, or NULL if the pool runs out. */
static const double *unpacked(const rc_user_tensors *user, rc_tensor tensor, rc_pool *pool) {
    void *packed = user->packed.data[tensor];
    if (!has_padding(user) && tensor != RC_LSE)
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
        rc_batch_copy_rows(&user->batch, RC_UNPACK, padded, packed, row_bytes(&user->c, tensor));
    return padded;
}

rc_status rc_user_tensors_write(const char *path, const rc_user_tensors *user, rc_error *err) {
    rc_stored_tensor shapes[RC_TENSORS - RC_OUT];
    const void *values[RC_TENSORS - RC_OUT];
    int count = (user->packed.data[RC_DOUT] ? RC_TENSORS : RC_DQ) - RC_OUT;
    rc_pool pool = {0};
    for (int i = 0; i < count; i++) {
        shapes[i] = shape_of(user, RC_OUT + i);
        values[i] = unpacked(user, RC_OUT + i, &pool);
    }
    rc_status status = pool.exhausted ? RC_OUT_OF_MEMORY(err)
                                      : rc_safetensors_write(path, shapes, values, count, err);
    rc_pool_free(&pool);
    return status;
}
