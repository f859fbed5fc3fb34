#include "conformance/suite/suite.h"

#include "conformance/formats/case_json.h"
#include "conformance/io/json_file.h"
#include "conformance/io/text.h"
#include "conformance/suite/fixtures.h"
#include "reference/base/integer.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const rc_selection *selection;
    rc_pool *pool;
    rc_suite *suite;
} builder;

static const char *note_of(const json_t *object, const char *key, const char *otherwise,
                           rc_pool *pool) {
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? rc_text_copy(text, strlen(text), pool) : otherwise;
}

static bool ends_with(const char *text, const char *ending) {
    return strlen(text) >= strlen(ending) &&
           strcmp(text + strlen(text) - strlen(ending), ending) == 0;
}

/* An invalid case has lost the list that was wrong, and may then look like a valid one. */
static bool is_duplicate(const rc_suite *suite, const rc_entry *entry) {
    uint64_t hash = rc_case_hash(&entry->c);
    for (int64_t i = 0; i < suite->count; i++)
        if (!suite->entries[i].skip == !entry->skip && suite->entries[i].c.seed == entry->c.seed &&
            rc_case_hash(&suite->entries[i].c) == hash)
            return true;
    return false;
}

static rc_status check_limits(const rc_selection *selection, const rc_case *c, rc_error *err) {
    int64_t tokens = rc_max(rc_case_tokens(c), rc_case_keys(c));
    if (selection->max_ranks > 0 && c->ranks > selection->max_ranks)
        return RC_FAIL(err, RC_UNAVAILABLE, "%" PRId64 " ranks, above the limit of %" PRId64,
                       c->ranks, selection->max_ranks);
    if (selection->max_tokens > 0 && tokens > selection->max_tokens)
        return RC_FAIL(err, RC_UNAVAILABLE, "%" PRId64 " tokens, above the limit of %" PRId64,
                       tokens, selection->max_tokens);
    return RC_OK;
}

static rc_status check_memory(const rc_case *c, double bytes, rc_error *err) {
    if (rc_memory_check(bytes, err) == RC_OK)
        return RC_OK;
    const rc_case keys = rc_case_of_keys(c);
    return RC_FAIL(err, RC_UNAVAILABLE,
                   "a case whose lengths take %" PRId64 " rows and kv_lengths %" PRId64
                   ", with heads %" PRId64 ", head_dim %" PRId64 ", ranks %" PRId64
                   " and row_stride %" PRId64 ", %s",
                   rc_case_rows(c), rc_case_rows(&keys), c->heads, c->head_dim, c->ranks,
                   c->row_stride, err->message);
}

/* Overrides may break the rules of a fixture, which is then skipped, but not of the user's case. */
static rc_status add_entry(const builder *b, rc_entry entry, json_t *object, bool users_own,
                           rc_error *err) {
    if (b->selection->overrides)
        json_object_update(object, b->selection->overrides);
    RC_TRY(rc_case_from_json(object, b->pool, &entry.c, err));
    rc_status status = rc_case_check(&entry.c, err);
    if (status != RC_OK && users_own)
        return status;
    if (status != RC_OK || check_limits(b->selection, &entry.c, err) != RC_OK)
        entry.skip = rc_text_copy(err->message, strlen(err->message), b->pool);
    if (users_own && !entry.skip && b->selection->bytes)
        RC_TRY(check_memory(&entry.c, b->selection->bytes(&entry.c), err));
    entry.name = note_of(object, "name", entry.name, b->pool);
    entry.guards = note_of(object, "guards", "", b->pool);
    entry.source = note_of(object, "source", "", b->pool);
    if (is_duplicate(b->suite, &entry))
        b->suite->duplicates++;
    else
        b->suite->entries[b->suite->count++] = entry;
    return b->pool->exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
}

/* Takes the object. */
static rc_status add_parsed(const builder *b, rc_entry entry, json_t *object, bool users_own,
                            rc_error *err) {
    rc_status status = add_entry(b, entry, object, users_own, err);
    json_decref(object);
    return status == RC_OK ? RC_OK : RC_FAIL(err, status, "%s: %s", entry.pattern, err->message);
}

static bool is_case(const rc_fixture_file *file) {
    return file->folder & RC_FIXTURES_OF_SUITE;
}

static bool is_slow(const rc_fixture_file *file) {
    return file->folder == RC_FIXTURES_SLOW;
}

static rc_status add_fixture(const builder *b, const rc_fixture_file *file, rc_error *err) {
    rc_entry entry = {.name = file->name,
                      .pattern = file->name,
                      .slow = is_slow(file),
                      .small_sibling = ends_with(file->name, "-small")};
    json_t *object;
    RC_TRY(rc_json_parse(file->name, file->text, &object, err));
    return add_parsed(b, entry, object, false, err);
}

static rc_status add_file(const builder *b, const char *path, rc_error *err) {
    json_t *object;
    RC_TRY(rc_json_read(path, &object, err));
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t length = strlen(name) - (ends_with(name, ".json") ? strlen(".json") : 0);
    rc_entry entry = {.name = rc_text_copy(name, length, b->pool), .pattern = path};
    return add_parsed(b, entry, object, true, err);
}

static rc_status add_pattern(const builder *b, const char *pattern, rc_error *err) {
    rc_nearest nearest = {.word = pattern};
    bool matched = false;
    for (const rc_fixture_file *file = rc_fixture_files; file->name; file++) {
        if (!is_case(file))
            continue;
        rc_nearest_offer(&nearest, file->name);
        if (fnmatch(pattern, file->name, 0) == 0) {
            matched = true;
            RC_TRY(add_fixture(b, file, err));
        }
    }
    if (matched)
        return RC_OK;
    if (strchr(pattern, '/') || ends_with(pattern, ".json") || access(pattern, F_OK) == 0)
        return add_file(b, pattern, err);
    return RC_FAIL(err, RC_INVALID,
                   "\"%s\" matches no fixture and no file; the nearest fixture is %s", pattern,
                   nearest.best);
}

/* A flag that is wrong whatever the fixture is an error, not a reason to skip them all. */
static rc_status check_overrides(json_t *overrides, rc_pool *pool, rc_error *err) {
    json_t *object = json_pack("{si}", "lengths", 0);
    json_object_update(object, overrides);
    rc_case c;
    rc_status status = rc_case_from_json(object, pool, &c, err);
    json_decref(object);
    RC_TRY(status);
    if (!json_object_get(overrides, "heads"))
        c.heads = c.kv_heads;
    if (!json_object_get(overrides, "ranks"))
        c.ranks = c.ulysses;
    /* These rules depend on keys that each fixture has its own values for. */
    c.miscounted = NULL;
    c.kv_lengths = c.padded_lengths = NULL;
    c.row_stride = 0;
    for (const rc_key *key = rc_keys; key->name; key++)
        if (key->goes_with && !json_object_get(overrides, key->goes_with))
            rc_key_reset(key, &c);
    return rc_case_check(&c, err);
}

rc_status rc_suite_select(const rc_selection *selection, rc_pool *pool, rc_suite *suite,
                          rc_error *err) {
    int64_t room = selection->pattern_count + 1;
    for (const rc_fixture_file *file = rc_fixture_files; file->name; file++)
        room++;
    *suite = (rc_suite){.entries = rc_pool_alloc(pool, room, sizeof(rc_entry))};
    if (!suite->entries)
        return RC_OUT_OF_MEMORY(err);
    if (selection->overrides)
        RC_TRY(check_overrides(selection->overrides, pool, err));

    const builder b = {selection, pool, suite};
    for (int i = 0; i < selection->pattern_count; i++)
        RC_TRY(add_pattern(&b, selection->patterns[i], err));
    if (selection->pattern_count > 0)
        return RC_OK;
    if (json_object_get(selection->overrides, "lengths")) {
        json_t *object = json_object();
        rc_status status = add_entry(&b, (rc_entry){.name = "case"}, object, true, err);
        json_decref(object);
        return status;
    }
    for (const rc_fixture_file *file = rc_fixture_files; file->name; file++)
        if (is_case(file) && (selection->with_slow || !is_slow(file)))
            RC_TRY(add_fixture(&b, file, err));
    return RC_OK;
}

rc_status rc_suite_fixture(const char *name, rc_pool *pool, rc_case *c, rc_error *err) {
    rc_suite suite;
    RC_TRY(
        rc_suite_select(&(rc_selection){.patterns = &name, .pattern_count = 1}, pool, &suite, err));
    *c = suite.entries[0].c;
    return rc_case_check(c, err);
}
