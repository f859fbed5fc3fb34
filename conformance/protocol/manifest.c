#include "conformance/protocol/manifest.h"

#include "conformance/formats/case_json.h"
#include "conformance/io/json_file.h"
#include "conformance/io/text.h"
#include "conformance/suite/trial.h"
#include "reference/base/integer.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

rc_manifest rc_manifest_make(const rc_suite *suite, rc_rules rules, rc_pool *pool) {
    rc_error reason;
    for (rc_entry *entry = suite->entries; entry < suite->entries + suite->count; entry++)
        if (!entry->skip && rc_trials_take(&entry->c, &reason) != RC_OK)
            entry->skip = rc_text_copy(reason.message, strlen(reason.message), pool);
    return (rc_manifest){suite->entries, suite->count, rules};
}

rc_status rc_manifest_report_skips(const rc_manifest *manifest, const rc_observer *observer,
                                   rc_error *err) {
    for (const rc_entry *e = manifest->entries; e < manifest->entries + manifest->count; e++)
        if (e->skip)
            RC_TRY(rc_observer_skip(observer, e, e->skip, err));
    return RC_OK;
}

bool rc_entry_runs_on(const rc_entry *entry, int64_t ranks) {
    return !entry->skip && entry->c.ranks == ranks;
}

int64_t rc_manifest_next_ranks(const rc_manifest *manifest, int64_t ranks) {
    int64_t next = 0;
    for (const rc_entry *e = manifest->entries; e < manifest->entries + manifest->count; e++)
        if (!e->skip && e->c.ranks > ranks && (next == 0 || e->c.ranks < next))
            next = e->c.ranks;
    return next;
}

rc_path rc_ranks_folder(const char *root, int64_t ranks) {
    return rc_path_of("%s/ranks-%" PRId64, root, ranks);
}

rc_path rc_run_folder(const rc_manifest *manifest, const char *folder, const rc_entry *entry,
                      int run) {
    _Static_assert(RC_KINDS <= 10 && RC_MAX_REPEAT <= 100,
                   "a kind's order is one digit, and a repeat's two");
    rc_kind kind = rc_rules_kind_of_run(&manifest->rules, &entry->c, run);
    char repeat[16] = "";
    if (entry->c.repeat > 1)
        snprintf(repeat, sizeof repeat, "-%02d", run % (int)entry->c.repeat);
    char name[64] = "";
    for (size_t i = 0; entry->name[i] && i + 1 < sizeof name; i++)
        name[i] = (char)(isalnum((unsigned char)entry->name[i]) ? entry->name[i] : '-');
    int digits = (int)rc_max(3, snprintf(NULL, 0, "%" PRId64, manifest->count));
    return rc_path_of("%s/%0*td-%s-%d-%s%s", folder, digits, entry - manifest->entries, name, kind,
                      rc_kind_names[kind], repeat);
}

bool rc_root_reserves(const char *name) {
    return strcmp(name, RC_MANIFEST_FILE) == 0 || strcmp(name, RC_LOG_FILE) == 0 ||
           fnmatch("ranks-[0-9]*", name, 0) == 0;
}

static rc_status check_unused(const char *root, rc_error *err) {
    DIR *listing = opendir(root);
    if (!listing)
        return rc_path_failure("use", root, err);
    rc_status status = RC_OK;
    for (const struct dirent *item; status == RC_OK && (item = readdir(listing));)
        if (rc_root_reserves(item->d_name))
            status = RC_FAIL(err, RC_INVALID,
                             "%s already holds %s, which ringcheck will not replace; name a new "
                             "folder, or remove that one",
                             root, item->d_name);
    closedir(listing);
    return status;
}

rc_status rc_root_prepare(const char *root, double bytes, rc_error *err) {
    RC_TRY(rc_folder_ensure(root, err));
    RC_TRY(check_unused(root, err));
    return rc_folder_check_room(root, bytes, err);
}

static json_t *kinds_to_json(const rc_rules *rules) {
    json_t *kinds = json_array();
    for (rc_kind kind = 0; kind < RC_KINDS; kind++)
        if (rc_rules_have_kind(rules, kind))
            json_array_append_new(kinds, json_string(rc_kind_names[kind]));
    return kinds;
}

rc_status rc_manifest_write(const rc_manifest *manifest, const char *root, rc_error *err) {
    json_t *cases = json_array();
    for (const rc_entry *e = manifest->entries; e < manifest->entries + manifest->count; e++)
        json_array_append_new(cases, json_pack("{so ss? so}", "name", rc_text_to_json(e->name),
                                               "skipped", e->skip, "case", rc_case_to_json(&e->c)));
    if ((int64_t)json_array_size(cases) != manifest->count) {
        json_decref(cases);
        return RC_OUT_OF_MEMORY(err);
    }
    const rc_rules *rules = &manifest->rules;
    return rc_document_write(rc_path_of("%s/" RC_MANIFEST_FILE, root).text,
                             json_pack("{sb sb ss so so}", "forward_only", rules->forward_only,
                                       "narrow_sums", rules->narrow_sums, "scores",
                                       rc_score_type_names[rules->scores], "kinds",
                                       kinds_to_json(rules), "cases", cases),
                             err);
}

static rc_status read_entry(json_t *item, rc_pool *pool, rc_entry *entry, rc_error *err) {
    const char *name, *skip = json_string_value(json_object_get(item, "skipped"));
    json_t *keys;
    if (json_unpack(item, "{ss so}", "name", &name, "case", &keys) != 0)
        return RC_FAIL(err, RC_INVALID, "each case needs \"name\" and \"case\"");
    name = rc_text_copy(name, strlen(name), pool);
    *entry = (rc_entry){.name = name, .pattern = name, .guards = "", .source = ""};
    entry->skip = skip ? rc_text_copy(skip, strlen(skip), pool) : NULL;
    RC_TRY(rc_case_from_json(keys, pool, &entry->c, err));
    return skip ? RC_OK : rc_case_check(&entry->c, err);
}

/* A manifest that lists no kinds has those up to the probe for dk. */
static rc_status read_kinds(const json_t *kinds, rc_rules *rules, rc_error *err) {
    unsigned listed = kinds ? 0 : RC_ON(RC_PROBE_DK + 1) - 1;
    for (size_t i = 0; i < json_array_size(kinds); i++) {
        int kind = rc_json_choice(json_array_get(kinds, i), rc_kind_names, RC_KINDS);
        if (kind == RC_KINDS)
            return RC_FAIL(err, RC_INVALID,
                           "kinds[%zu] is not a kind of input that this release has; check the "
                           "folder with the ringcheck that emitted it",
                           i);
        listed |= RC_ON(kind);
    }
    rules->omitted_kinds = ~listed;
    return rc_rules_have_kind(rules, RC_NORMAL)
               ? RC_OK
               : RC_FAIL(err, RC_INVALID, "\"kinds\" is not a list that has \"normal\"");
}

static rc_status read_scores(const json_t *scores, rc_rules *rules, rc_error *err) {
    rules->scores =
        scores ? rc_json_choice(scores, rc_score_type_names, RC_SCORE_TYPES) : RC_SCORES_WIDE;
    return rules->scores < RC_SCORE_TYPES
               ? RC_OK
               : RC_FAIL(err, RC_INVALID, "\"scores\" is not one of wide, input, tf32");
}

static rc_status read_document(json_t *document, rc_pool *pool, rc_manifest *manifest,
                               rc_error *err) {
    int forward_only, narrow_sums;
    json_t *cases;
    json_error_t problem;
    if (json_unpack_ex(document, &problem, 0, "{sb sb so}", "forward_only", &forward_only,
                       "narrow_sums", &narrow_sums, "cases", &cases) != 0)
        return RC_FAIL(err, RC_INVALID, "%s", problem.text);
    if (!json_is_array(cases))
        return RC_FAIL(err, RC_INVALID, "\"cases\" is not a list");
    manifest->rules = rc_rules_for_runners;
    manifest->rules.forward_only = forward_only;
    manifest->rules.narrow_sums = narrow_sums;
    RC_TRY(read_kinds(json_object_get(document, "kinds"), &manifest->rules, err));
    RC_TRY(read_scores(json_object_get(document, "scores"), &manifest->rules, err));
    manifest->count = (int64_t)json_array_size(cases);
    manifest->entries = rc_pool_alloc(pool, manifest->count, sizeof(rc_entry));
    for (int64_t i = 0; i < manifest->count && !pool->exhausted; i++)
        if (read_entry(json_array_get(cases, i), pool, &manifest->entries[i], err) != RC_OK)
            return RC_FAIL(err, RC_INVALID, "cases[%" PRId64 "]: %s", i, err->message);
    return pool->exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
}

rc_status rc_manifest_read(const char *root, rc_pool *pool, rc_manifest *manifest, rc_error *err) {
    const rc_path path = rc_path_of("%s/" RC_MANIFEST_FILE, root);
    json_t *document;
    RC_TRY(rc_document_read(path.text, &document, err));
    rc_status status = read_document(document, pool, manifest, err);
    json_decref(document);
    return status == RC_OK ? RC_OK : RC_FAIL(err, status, "%s: %s", path.text, err->message);
}
