#include "conformance/formats/user/rows.h"

#include "conformance/formats/stored_results.h"
#include "reference/problem/packing.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const rc_sequences *side_of(const rc_user_tensors *user, rc_tensor tensor) {
    return rc_tensor_is_per_key(tensor) ? &user->keys : &user->queries;
}

static rc_sizes sizes_of(const rc_user_tensors *user, rc_tensor tensor) {
    const rc_sequences *s = side_of(user, tensor);
    return (rc_sizes){s->samples, s->length, rc_tensor_heads(&user->c, tensor),
                      rc_tensor_channels(&user->c, tensor)};
}

/* lse is [batch, heads, length] in every order, as kernels return it. */
static rc_sizes strides_of(const rc_user_tensors *user, rc_tensor tensor) {
    return rc_order_strides(tensor == RC_LSE ? RC_BHSD : user->order, sizes_of(user, tensor));
}

rc_stored_tensor rc_user_rows_shape(const rc_user_tensors *user, rc_tensor tensor) {
    const rc_sizes sizes = sizes_of(user, tensor);
    rc_stored_tensor t = rc_order_shape(user->order, sizes);
    if (rc_tensor_is_per_head(tensor))
        t = (rc_stored_tensor){.axes = 1, .shape = {sizes.heads}, .elements = sizes.heads};
    if (tensor == RC_LSE) {
        const int64_t batched[] = {sizes.samples, sizes.heads, sizes.length};
        t.axes--;
        memcpy(t.shape, batched + 3 - t.axes, t.axes * sizeof *batched);
    }
    t.name = rc_tensor_table[tensor].name;
    t.type = rc_stored_type_name(RC_FP64);
    return t;
}

static bool has_padding(const rc_user_tensors *user, rc_tensor tensor) {
    return rc_tensor_rows(&user->packed, tensor) < rc_sequences_places(side_of(user, tensor));
}

static bool is_stored_packed(const rc_user_tensors *user, rc_tensor tensor) {
    return tensor != RC_LSE && !has_padding(user, tensor) &&
           (user->order == RC_PACKED || user->order == RC_BSHD);
}

static void copy_tokens(const rc_user_tensors *user, rc_tensor tensor, rc_packing direction,
                        double *stored, rc_sizes strides) {
    const rc_sizes sizes = sizes_of(user, tensor);
    const rc_sequences *s = side_of(user, tensor);
    for (int64_t place = 0, token = 0; place < rc_sequences_places(s); place++) {
        if (!rc_sequences_has_token(s, place))
            continue;
        double *row =
            stored + place / s->length * strides.samples + place % s->length * strides.length;
        for (int64_t head = 0; head < sizes.heads; head++) {
            double *in_file = row + head * strides.heads;
            double *packed = rc_tensor_at(&user->c, &user->packed, tensor, token, head);
            memcpy(direction == RC_PACK ? packed : in_file, direction == RC_PACK ? in_file : packed,
                   sizes.channels * sizeof *packed);
        }
        token++;
    }
}

static bool has_values_in_padding(const rc_user_tensors *user, rc_tensor tensor,
                                  const double *stored, rc_sizes strides) {
    const rc_sequences *s = side_of(user, tensor);
    for (int64_t place = 0; place < rc_sequences_places(s); place++)
        if (!rc_sequences_has_token(s, place) &&
            stored[place / s->length * strides.samples + place % s->length * strides.length] != 0)
            return true;
    return false;
}

static rc_status read_tokens(rc_user_tensors *user, const rc_role *role, rc_tensor tensor,
                             rc_sizes strides, rc_error *err) {
    rc_pool scratch = {0};
    double *values;
    rc_status status =
        rc_safetensors_load(&role->file->data, &role->stored, &scratch, &values, err);
    if (status == RC_OK)
        copy_tokens(user, tensor, RC_PACK, values, strides);
    if (status == RC_OK && tensor == RC_DOUT &&
        has_values_in_padding(user, tensor, values, strides))
        rc_notes_add(&user->notes,
                     "%s is not 0 in the padding, and is taken for 0 there; if the step "
                     "computed those rows, they add to its dk and dv, so set it to 0 in the step",
                     role->stored.name);
    rc_pool_free(&scratch);
    return status;
}

/* The shapes of lse that have a place for each row of the file, padding included. */
static bool find_lse_strides(const rc_user_tensors *user, const rc_stored_tensor *lse,
                             rc_sizes *strides) {
    const int64_t *shape = lse->shape;
    rc_sizes sizes = sizes_of(user, RC_LSE);
    int64_t places = rc_sequences_places(&user->queries);
    bool batched =
        user->order != RC_PACKED && (lse->axes == 3 || (lse->axes == 4 && shape[3] == 1));
    bool flat = has_padding(user, RC_LSE) && (lse->axes == 2 || (lse->axes == 3 && shape[2] == 1));
    if (batched && shape[0] == sizes.samples && shape[1] == sizes.heads &&
        shape[2] >= sizes.length) {
        sizes.length = shape[2];
        *strides = rc_order_strides(RC_BHSD, sizes);
    } else if (batched && user->order == RC_SBHD && shape[0] == sizes.length &&
               shape[1] == sizes.samples && shape[2] == sizes.heads)
        *strides = rc_order_strides(RC_SBHD, sizes);
    else if (flat && shape[0] == sizes.heads && shape[1] == places &&
             (lse->axes == 2 || sizes.heads != places))
        *strides = (rc_sizes){sizes.length, 1, places, 1};
    else if ((flat && shape[0] == places && shape[1] == sizes.heads) ||
             (batched && shape[0] == sizes.samples && shape[1] == sizes.length &&
              shape[2] == sizes.heads))
        *strides = rc_order_strides(RC_BSHD, sizes);
    else
        return false;
    return true;
}

/* The file's own shapes come first, then those of a rank that holds every token. */
static rc_status read_lse(rc_user_tensors *user, const rc_role *lse, rc_error *err) {
    rc_sizes strides;
    if (find_lse_strides(user, &lse->stored, &strides))
        return read_tokens(user, lse, RC_LSE, strides, err);
    rc_case unsharded = user->c;
    unsharded.ranks = unsharded.ulysses = 1;
    unsharded.layout = RC_CONTIGUOUS;
    unsharded.uneven = RC_SPLIT;
    rc_pool scratch = {0};
    rc_status status =
        rc_stored_read_as_lse(&lse->file->data, &lse->stored, &unsharded,
                              &(rc_shard){.rows = user->packed.rows}, &scratch, &user->packed, err);
    rc_pool_free(&scratch);
    const rc_stored_tensor wanted = rc_user_rows_shape(user, RC_LSE);
    if (status == RC_INVALID && user->order != RC_PACKED)
        rc_error_set(err, "%s, or %s (batch, heads, length)", err->message,
                     rc_stored_shape(&wanted).text);
    return status;
}

rc_status rc_user_rows_read(rc_user_tensors *user, const rc_role *role, rc_tensor tensor,
                            rc_error *err) {
    if (tensor == RC_LSE)
        return read_lse(user, role, err);
    if (rc_tensor_is_per_head(tensor))
        return rc_stored_read_per_head(&role->file->data, &user->c, role->stored.name,
                                       user->packed.data[tensor], err);
    const rc_stored_tensor *t = &role->stored, wanted = rc_user_rows_shape(user, tensor);
    if (t->axes != wanted.axes)
        return RC_FAIL(err, RC_INVALID, "%s has %" PRId64 " axes, not those of q: %s", t->name,
                       t->axes, rc_order_words(user->order));
    for (int64_t axis = 0; axis < wanted.axes; axis++)
        if (t->shape[axis] != wanted.shape[axis])
            return RC_FAIL(err, RC_INVALID,
                           "axis %" PRId64 " of %s has size %" PRId64 ", where the other tensors "
                           "call for %" PRId64 "; in all of them the axes are %s",
                           axis, t->name, t->shape[axis], wanted.shape[axis],
                           rc_order_words(user->order));
    return is_stored_packed(user, tensor)
               ? rc_safetensors_read(&role->file->data, t, user->packed.data[tensor], err)
               : read_tokens(user, role, tensor, strides_of(user, tensor), err);
}

const double *rc_user_rows_unpack(const rc_user_tensors *user, rc_tensor tensor, rc_pool *pool) {
    if (rc_tensor_is_per_head(tensor) || is_stored_packed(user, tensor))
        return user->packed.data[tensor];
    int64_t elements = rc_user_rows_shape(user, tensor).elements;
    double *stored = rc_pool_alloc(pool, elements, sizeof *stored);
    if (!stored)
        return NULL;
    for (int64_t i = 0; i < elements; i++)
        stored[i] = tensor == RC_LSE ? -INFINITY : 0;
    copy_tokens(user, tensor, RC_UNPACK, stored, strides_of(user, tensor));
    return stored;
}
