#include "conformance/protocol/case_file.h"

#include "conformance/formats/case_json.h"
#include "conformance/inputs/draw.h"
#include "conformance/io/json_file.h"
#include "conformance/io/paths.h"
#include "conformance/io/text.h"
#include "reference/base/vector.h"

#include <inttypes.h>
#include <string.h>

static rc_path path_in(const char *folder) {
    return rc_path_of("%s/" RC_CASE_FILE, folder);
}

RC_VECTORISED static uint64_t digest_of(const double *values, int64_t count, uint64_t first_place) {
    uint64_t digest = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, values + i, sizeof bits);
        bits = (bits ^ bits >> 32 ^ (first_place + i)) * 0x9E3779B97F4A7C15u;
        digest += bits ^ bits >> 29;
    }
    return digest;
}

/* The judge makes the inputs again and does not read them back. This shows if it makes others than
 * the runner was given. It covers the first head, and guards against accidents only. */
static json_t *inputs_digest(const rc_run *run) {
    const rc_case first = rc_inputs_part(&run->problem->c, 0);
    const rc_tensors *inputs = run->first_part;
    uint64_t digest = first.sinks ? digest_of(inputs->data[RC_SINKS], 1, 0) : 0, place = 1;
    for (rc_tensor t = RC_Q; t < RC_ROW_INPUTS_END; t++) {
        int64_t rows = rc_tensor_rows(inputs, t), count = rc_tensor_channels(&first, t);
#pragma omp parallel for reduction(+ : digest) if (rows * count > RC_PARALLEL_ELEMENTS)
        for (int64_t token = 0; token < rows; token++)
            digest +=
                digest_of(rc_tensor_at(&first, inputs, t, token, 0), count, place + token * count);
        place += rows * count;
    }
    return json_sprintf("%016" PRIx64, digest);
}

bool rc_case_has_needs(const rc_case *c) {
    json_t *needs = rc_case_needs_to_json(c);
    bool any = json_array_size(needs) > 0;
    json_decref(needs);
    return any;
}

/* A new object, or NULL if memory runs out. */
static json_t *content_of(const char *name, const rc_run *run, bool forward_only) {
    const rc_case *c = &run->problem->c;
    rc_case padded;
    rc_error ignored;
    if (rc_case_with_padding(c, run->pool, &padded, &ignored) != RC_OK)
        return NULL;
    json_t *content = json_pack("{so ss sb so so}", "name", rc_text_to_json(name), "kind",
                                rc_kind_names[run->kind], "forward_only", forward_only, "needs",
                                rc_case_needs_to_json(c), "inputs_digest", inputs_digest(run));
    /* A runner gets these spelt out, and not as null. */
    const rc_case keys = rc_case_of_keys(c);
    json_t *derived =
        json_pack("{sI so so}", "v_head_dim", (json_int_t)rc_case_v_head_dim(c), "kv_lengths",
                  rc_integers_to_json(keys.lengths, c->sequences), "padded_lengths",
                  rc_integers_to_json(padded.lengths, c->sequences));
    int failed = json_object_update_new(content, rc_case_to_json(c));
    failed |= json_object_update_new(content, derived);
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
        if (key && !rc_key_named(key))
            return RC_FAIL(err, RC_UNAVAILABLE, "this release lacks %.60s", key);
    }
    return RC_OK;
}

rc_status rc_case_file_read(const char *folder, rc_pool *pool, rc_case *c, rc_error *err) {
    const rc_path path = path_in(folder);
    json_t *document;
    RC_TRY(rc_document_read(path.text, &document, err));
    json_t *keys = json_object();
    for (const rc_key *known = rc_keys; known->name; known++)
        if (json_object_get(document, known->name))
            json_object_set(keys, known->name, json_object_get(document, known->name));
    bool valid = rc_case_from_json(keys, pool, c, err) == RC_OK && rc_case_check(c, err) == RC_OK;
    rc_status status = valid ? check_needs(json_object_get(document, "needs"), err)
                             : RC_FAIL(err, RC_INVALID, "%s: %s", path.text, err->message);
    json_decref(keys);
    json_decref(document);
    return status;
}
