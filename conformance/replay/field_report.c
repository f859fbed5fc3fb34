#include "conformance/replay/field_report.h"

#include "conformance/formats/case_json.h"
#include "conformance/io/json_file.h"
#include "conformance/io/text.h"
#include "conformance/suite/fixtures.h"
#include "conformance/suite/suite.h"

#include <stdlib.h>
#include <string.h>

static const rc_fixture_file *report_at(int index) {
    const rc_fixture_file *file = rc_fixture_files;
    while (file->name && (file->folder != RC_FIXTURES_REPORTS || index-- > 0))
        file++;
    return file;
}

const char *rc_field_report_name(int index) {
    return report_at(index)->name;
}

/* A report may come from a stranger, and its texts go to a terminal. */
static const char *kept(const char *text, rc_pool *pool) {
    char *copy = (char *)rc_text_copy(text, strlen(text), pool);
    rc_text_clean(copy, strlen(copy));
    return copy;
}

/* A list of one may be written without its brackets. */
static int64_t count_of(const json_t *list) {
    return json_is_array(list) ? (int64_t)json_array_size(list) : list != NULL;
}

static json_t *item_of(json_t *list, int64_t index) {
    return json_is_array(list) ? json_array_get(list, index) : list;
}

static rc_status read_fixture(const char *name, rc_pool *pool, rc_reported_case *reported,
                              rc_error *err) {
    const rc_fixture_file *file = rc_fixture_find(RC_FIXTURES_OF_SUITE, name);
    if (!file)
        return RC_FAIL(err, RC_INVALID, "no fixture \"%.100s\"; give \"cases\" a case or a fixture",
                       kept(name, pool));
    reported->fixture = reported->label = file->name;
    return rc_suite_fixture(file->name, pool, &reported->c, err);
}

static rc_status read_case(json_t *item, rc_pool *pool, rc_reported_case *reported, rc_error *err) {
    if (json_is_string(item))
        return read_fixture(json_string_value(item), pool, reported, err);
    RC_TRY(rc_case_from_json(item, pool, &reported->c, err));
    char *text = json_dumps(item, JSON_REAL_PRECISION(15));
    if (!text)
        return RC_OUT_OF_MEMORY(err);
    reported->label = kept(text, pool);
    free(text);
    return rc_case_check(&reported->c, err);
}

/* Without a list, the one case is the fixture that has the report's name. */
static rc_status read_cases(json_t *list, const char *name, rc_pool *pool, rc_reported_cases *cases,
                            rc_error *err) {
    cases->count = list ? count_of(list) : 1;
    cases->each = rc_pool_zeros(pool, cases->count, sizeof *cases->each);
    if (!cases->each)
        return RC_OUT_OF_MEMORY(err);
    if (cases->count == 0)
        return RC_FAIL(err, RC_INVALID, "a list of cases is empty");
    if (!list)
        return read_fixture(name, pool, cases->each, err);
    for (int64_t i = 0; i < cases->count; i++)
        RC_TRY(read_case(item_of(list, i), pool, &cases->each[i], err));
    return RC_OK;
}

static rc_status read_sources(json_t *list, rc_pool *pool, rc_field_report *report, rc_error *err) {
    report->source_count = count_of(list);
    report->sources = rc_pool_alloc(pool, report->source_count, sizeof *report->sources);
    if (!report->sources)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t i = 0; i < report->source_count; i++) {
        if (!json_is_string(item_of(list, i)))
            return RC_FAIL(err, RC_INVALID, "source must be a link, or a list of links");
        report->sources[i] = kept(json_string_value(item_of(list, i)), pool);
    }
    return RC_OK;
}

static rc_status read_keys(json_t *object, rc_pool *pool, rc_field_report *report, rc_error *err) {
    const char *title, *kind, *cause, *caveat = "";
    json_t *sources = NULL, *cases = NULL, *right = NULL;
    int inferred = false;
    json_error_t problem;
    if (json_unpack_ex(object, &problem, JSON_STRICT, "{ss ss ss s?s s?b s?o s?o s?o}", "title",
                       &title, "kind", &kind, "cause", &cause, "caveat", &caveat, "inferred",
                       &inferred, "source", &sources, "cases", &cases, "right", &right) != 0)
        return RC_FAIL(err, RC_INVALID, "%s", kept(problem.text, pool));
    report->title = kept(title, pool);
    report->kind = kept(kind, pool);
    report->cause = kept(cause, pool);
    report->caveat = kept(caveat, pool);
    report->inferred = inferred;
    RC_TRY(read_sources(sources, pool, report, err));
    RC_TRY(read_cases(cases, report->name, pool, &report->cases, err));
    report->right = report->cases;
    if (right)
        RC_TRY(read_cases(right, report->name, pool, &report->right, err));
    return pool->exhausted ? RC_OUT_OF_MEMORY(err) : RC_OK;
}

static rc_status load(const char *name_or_path, json_t **object, rc_error *err) {
    const rc_fixture_file *file = rc_fixture_find(RC_FIXTURES_REPORTS, name_or_path);
    return file ? rc_json_parse(name_or_path, file->text, object, err)
                : rc_json_read(name_or_path, object, err);
}

rc_status rc_field_report_read(const char *name_or_path, rc_pool *pool, rc_field_report *report,
                               rc_error *err) {
    json_t *object;
    RC_TRY(load(name_or_path, &object, err));
    *report = (rc_field_report){.name = kept(name_or_path, pool)};
    rc_status status = read_keys(object, pool, report, err);
    json_decref(object);
    return status == RC_OK ? RC_OK : RC_FAIL(err, status, "%s: %s", report->name, err->message);
}
