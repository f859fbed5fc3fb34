#include "conformance/protocol/case_file.h"

#include "conformance/files/case_json.h"
#include "conformance/files/document.h"
#include "conformance/files/text.h"
#include "conformance/protocol/paths.h"

#include <inttypes.h>
#include <string.h>

static rc_path path_in(const char *folder) {
    return rc_path_of("%s/" RC_CASE_FILE, folder);
}

/* The judge makes the inputs again and does not read them back. This shows if it makes others than
 * the runner was given. It guards against accidents only. */
static json_t *inputs_digest(const rc_run *run) {
    uint64_t digest = 0;
    for (rc_tensor t = RC_Q; t < RC_OUT; t++) {
        const double *values = run->whole->data[t];
        size_t count = rc_tensor_bytes(run->c, run->whole, t) / sizeof *values;
        for (size_t i = 0; i < count; i++) {
            uint64_t bits;
            memcpy(&bits, &values[i], sizeof bits);
            bits = (bits ^ bits >> 32 ^ (RC_OUT * i + t)) * 0x9E3779B97F4A7C15u;
            digest += bits ^ bits >> 29;
        }
    }
    return json_sprintf("%016" PRIx64, digest);
}

static json_t *needs_of(const rc_case *c) {
    json_t *needs = json_array();
    if (c->window[0] >= 0 || c->window[1] >= 0)
        json_array_append_new(needs, json_string("window"));
    if (c->s2_group > 0)
        json_array_append_new(needs, json_string("s2_group"));
    if (c->s2_wrap)
        json_array_append_new(needs, json_string("s2_wrap"));
    return needs;
}

/* A new object, or NULL if memory runs out. */
static json_t *content_of(const char *name, const rc_run *run, bool forward_only) {
    const rc_case *c = run->c;
    rc_case padded;
    rc_error ignored;
    if (rc_case_with_padding(c, run->pool, &padded, &ignored) != RC_OK)
        return NULL;
    json_t *content = json_pack("{so ss sb so so}", "name", rc_text_to_json(name), "kind",
                                rc_kind_names[run->kind], "forward_only", forward_only, "needs",
                                needs_of(c), "inputs_digest", inputs_digest(run));
    /* Keys that the protocol has and a case cannot set, at their defaults. */
    json_t *fixed = json_pack("{sI sf si sb so so}", "v_head_dim", (json_int_t)c->head_dim,
                              "softcap", 0.0, "ulysses", 1, "sinks", false, "kv_lengths",
                              rc_integers_to_json(c->lengths, c->sequences), "padded_lengths",
                              rc_integers_to_json(padded.lengths, c->sequences));
    int failed = json_object_update_new(content, rc_case_to_json(c));
    failed |= json_object_update_missing_new(content, fixed);
    if (failed)
        json_decref(content);
    return failed ? NULL : content;
}

rc_status rc_case_file_write(const char *folder, const char *name, const rc_run *run,
                             bool forward_only, rc_error *err) {
    return rc_document_write(path_in(folder).text, content_of(name, run, forward_only), err);
}

/* Keys that only one side has may come from another release. */
static rc_status compare(json_t *found, json_t *wanted, rc_error *err) {
    const char *key;
    json_t *value;
    json_object_foreach(found, key, value) {
        const json_t *ours = json_object_get(wanted, key);
        if (ours && !json_equal(ours, value) && strcmp(key, "inputs_digest") != 0)
            return RC_FAIL(err, RC_INVALID,
                           RC_CASE_FILE " was changed: its \"%s\" is not what ringcheck wrote",
                           key);
    }
    if (!json_equal(json_object_get(found, "inputs_digest"),
                    json_object_get(wanted, "inputs_digest")))
        return RC_FAIL(err, RC_INVALID,
                       RC_CASE_FILE " names other inputs than this ringcheck makes for the case; "
                                    "check the folder with the ringcheck that emitted it");
    return RC_OK;
}

rc_status rc_case_file_confirm(const char *folder, const char *name, const rc_run *run,
                               bool forward_only, rc_error *err) {
    json_t *found;
    RC_TRY(rc_document_read(path_in(folder).text, &found, err));
    json_t *wanted = content_of(name, run, forward_only);
    rc_status status = wanted ? compare(found, wanted, err) : RC_OUT_OF_MEMORY(err);
    json_decref(wanted);
    json_decref(found);
    return status;
}

static rc_status check_needs(const json_t *needs, rc_error *err) {
    for (size_t i = 0; i < json_array_size(needs); i++) {
        const char *key = json_string_value(json_array_get(needs, i));
        if (key && !rc_case_key_is_known(key))
            return RC_FAIL(err, RC_UNAVAILABLE, "this release lacks %.60s", key);
    }
    return RC_OK;
}

rc_status rc_case_file_read(const char *folder, rc_pool *pool, rc_case *c, rc_error *err) {
    const rc_path path = path_in(folder);
    json_t *document;
    RC_TRY(rc_document_read(path.text, &document, err));
    json_t *keys = json_object();
    for (int i = 0; rc_case_key(i); i++)
        if (json_object_get(document, rc_case_key(i)))
            json_object_set(keys, rc_case_key(i), json_object_get(document, rc_case_key(i)));
    bool valid = rc_case_from_json(keys, pool, c, err) == RC_OK && rc_case_check(c, err) == RC_OK;
    rc_status status = valid ? check_needs(json_object_get(document, "needs"), err)
                             : RC_FAIL(err, RC_INVALID, "%s: %s", path.text, err->message);
    json_decref(keys);
    json_decref(document);
    return status;
}
