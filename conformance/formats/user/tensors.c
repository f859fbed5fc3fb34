#include "conformance/formats/user/tensors.h"

#include "conformance/formats/case_json.h"
#include "conformance/formats/stored_results.h"
#include "conformance/formats/user/masks.h"
#include "conformance/formats/user/rows.h"
#include "conformance/formats/user/unread.h"
#include "reference/exact/attention.h"

#include <inttypes.h>

/* Two lengths as Jansson holds them, and again in the case. */
static const double json_bytes_per_sequence = 128;

/* Refuses a role that is empty or not of floats. */
static rc_status check_role(const rc_user_files *files, int index, rc_error *err) {
    const rc_role *role = &files->roles[index];
    if (role->file)
        return rc_user_file_blame(role->file, rc_stored_check_type(&role->stored, err), err);
    return RC_FAIL(
        err, RC_INVALID, "%s: no tensor \"%s\"; if it has another name, give --names %s=NAME%s",
        (role->category == RC_ROLE_RESULT ? files->got : files->in)->path, role->name, role->name,
        role->category == RC_ROLE_RESULT && index >= RC_DQ
            ? "; gradients may be missing only under --forward-only"
            : "");
}

static rc_status read_case(const rc_user_request *request, const rc_user_files *files, json_t *keys,
                           rc_user_tensors *user, rc_error *err) {
    const rc_stored_tensor *q = &files->roles[RC_Q].stored;
    for (rc_tensor t = RC_Q; t < RC_DOUT; t++) {
        const rc_stored_tensor *stored = &files->roles[t].stored;
        if (stored->axes != q->axes || (q->axes != 3 && q->axes != 4))
            return RC_FAIL(
                err, RC_INVALID, "%s has %" PRId64 " axes; all tensors must be [%s], or all [%s]",
                stored->name, stored->axes, rc_order_words(RC_PACKED), rc_order_words(RC_BSHD));
    }
    RC_TRY(rc_order_find(request, files, &user->notes, &user->order, &user->queries, &user->keys,
                         err));
    const rc_sizes of_q = rc_order_sizes(user->order, q),
                   of_k = rc_order_sizes(user->order, &files->roles[RC_K].stored),
                   of_v = rc_order_sizes(user->order, &files->roles[RC_V].stored);
    if (of_q.heads > RC_MAX_HEADS)
        return RC_FAIL(err, RC_INVALID,
                       "%s has %" PRId64 " heads, above the limit of %d; its axes were read as %s",
                       q->name, of_q.heads, RC_MAX_HEADS, rc_order_words(user->order));
    RC_TRY(rc_order_check_key(keys, "head_dim", of_q.channels, err));
    RC_TRY(rc_order_check_key(keys, "v_head_dim", of_v.channels, err));
    RC_TRY(rc_memory_check(json_bytes_per_sequence * (double)user->queries.count, err));
    json_object_update_new(
        keys,
        json_pack("{so so sI sI sI sI}", "lengths",
                  rc_integers_to_json(user->queries.lengths, user->queries.count), "kv_lengths",
                  rc_integers_to_json(user->keys.lengths, user->keys.count), "heads",
                  (json_int_t)of_q.heads, "kv_heads", (json_int_t)of_k.heads, "head_dim",
                  (json_int_t)of_q.channels, "v_head_dim", (json_int_t)of_v.channels));
    json_object_update_missing_new(keys,
                                   json_pack("{ss sb}", "dtype", rc_dtype_names[rc_stored_dtype(q)],
                                             "sinks", files->roles[RC_SINKS].file != NULL));
    RC_TRY(rc_user_masks_set_keys(files, keys, err));
    RC_TRY(rc_case_from_json(keys, user->notes.pool, &user->c, err));
    bool order_unsaid = user->order == RC_BSHD && !request->axes;
    if (rc_case_check(&user->c, err) != RC_OK)
        return RC_FAIL(err, RC_INVALID, "%s%s", err->message,
                       order_unsaid ? "; the axes were read as bshd, and --axes gives another order"
                                    : "");
    if (order_unsaid && of_q.samples > of_q.length && !user->queries.origin)
        rc_notes_add(&user->notes,
                     "the axes were read as bshd, with more samples than tokens in each; "
                     "if the length comes first, give --axes sbhd");
    user->packed = rc_tensors_whole(&user->c, RC_FP64);
    return RC_OK;
}

/* A gradient that nothing is held to must not look as if it had passed. */
static rc_status check_gradients(const rc_user_files *files, rc_error *err) {
    for (int t = RC_DQ; t < RC_TENSORS && !files->roles[RC_DOUT].file; t++) {
        const rc_role *gradient = &files->roles[t];
        if (gradient->file)
            return RC_FAIL(err, RC_INVALID,
                           "%s has the gradient %s, and there is no dout to go with it; save dout "
                           "too, or give %s",
                           gradient->file->path, gradient->stored.name,
                           files->got ? "--forward-only" : "the gradients to --ignore");
    }
    return RC_OK;
}

static rc_status make_room(const rc_stored_tensor *q, rc_user_tensors *user, rc_error *err) {
    /* Padding counts too: the results are padded once the reference has freed its keys. */
    const rc_tensors places = {.rows = rc_sequences_places(&user->queries),
                               .key_rows = rc_sequences_places(&user->keys)};
    if (rc_memory_check(rc_exact_bytes(&user->c, places), err) != RC_OK)
        return RC_FAIL(err, RC_UNAVAILABLE, "%s of shape %s %s", q->name, rc_stored_shape(q).text,
                       err->message);
    user->packed = rc_tensors_alloc(&user->c, user->packed, user->notes.pool);
    return user->notes.pool->exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
}

static rc_status read_role(const rc_user_files *files, int index, rc_user_tensors *user,
                           rc_error *err) {
    RC_TRY(check_role(files, index, err));
    const rc_role *role = &files->roles[index];
    return rc_user_file_blame(role->file, rc_user_rows_read(user, role, index, err), err);
}

static rc_status read_values(const rc_user_files *files, rc_user_tensors *user, rc_error *err) {
    bool backward = files->roles[RC_DOUT].file;
    for (rc_tensor t = RC_Q; t < (files->got ? RC_TENSORS : RC_OUT); t++)
        if (t == RC_LSE ? !files->roles[t].file : (t == RC_DOUT || t >= RC_DQ) && !backward)
            user->packed.data[t] = NULL;
        else if (rc_tensor_is_used(&user->c, t))
            RC_TRY(read_role(files, t, user, err));
    const rc_role *dsinks = &files->roles[RC_DSINKS];
    if (dsinks->file && !user->c.sinks)
        return RC_FAIL(err, RC_INVALID,
                       "%s has %s, and there are no sinks; save them too, or give --ignore %s",
                       dsinks->file->path, dsinks->stored.name, dsinks->stored.name);
    return rc_user_file_blame(files->in, rc_exact_check_inputs(&user->c, &user->packed, err), err);
}

static rc_status read_files(const rc_user_request *request, const rc_user_files *files,
                            json_t *keys, rc_user_tensors *user, rc_error *err) {
    RC_TRY(rc_unread_list(files, &user->notes, err));
    for (rc_tensor t = RC_Q; t < RC_DOUT; t++)
        RC_TRY(check_role(files, t, err));
    RC_TRY(rc_user_file_blame(files->in, read_case(request, files, keys, user, err), err));
    RC_TRY(rc_unread_check(request, files, user, err));
    RC_TRY(check_gradients(files, err));
    RC_TRY(rc_user_file_blame(files->in, make_room(&files->roles[RC_Q].stored, user, err), err));
    RC_TRY(rc_user_masks_read(files, &user->queries, &user->keys, &user->notes, &user->c, err));
    return read_values(files, user, err);
}

rc_status rc_user_tensors_read(const rc_user_request *request, rc_pool *pool, rc_user_tensors *user,
                               rc_error *err) {
    rc_user_files files;
    json_t *keys = json_copy(request->keys);
    *user = (rc_user_tensors){.notes.pool = pool};
    rc_status status = rc_user_files_open(request, &user->notes, &files, err);
    if (status == RC_OK)
        status = read_files(request, &files, keys, user, err);
    rc_user_files_close(&files);
    json_decref(keys);
    return status;
}

rc_status rc_user_tensors_write(const char *path, const rc_user_tensors *user, rc_error *err) {
    rc_stored_tensor shapes[RC_TENSORS - RC_OUT];
    const void *values[RC_TENSORS - RC_OUT];
    bool has_gradients = user->packed.data[RC_DOUT];
    int count = 0;
    rc_pool pool = {0};
    for (rc_tensor t = RC_OUT; t < (has_gradients ? RC_TENSORS : RC_DQ); t++)
        if (rc_tensor_is_used(&user->c, t)) {
            shapes[count] = rc_user_rows_shape(user, t);
            values[count++] = rc_user_rows_unpack(user, t, &pool);
        }
    rc_status status = pool.exhausted ? RC_OUT_OF_MEMORY(err)
                                      : rc_safetensors_write(path, shapes, values, count, err);
    rc_pool_free(&pool);
    return status;
}
