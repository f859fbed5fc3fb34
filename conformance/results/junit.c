#include "conformance/results/junit.h"

#include "conformance/io/output.h"
#include "conformance/io/text.h"
#include "conformance/results/expected.h"

#include <libxml/tree.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

typedef enum { PASSED, FAILURE, ERROR, SKIPPED, STANDINGS } standing;

/* Red in the report is what makes the exit status 1. */
static standing standing_of(const json_t *result) {
    rc_verdict verdict = rc_result_verdict(result);
    if (!rc_result_is_red(result))
        return verdict == RC_VERDICT_PASS ? PASSED : SKIPPED;
    return verdict == RC_VERDICT_CRASH || verdict == RC_VERDICT_HANG ? ERROR : FAILURE;
}

/* Sets an attribute, or with no name adds to the content. libxml2 escapes markup, but would pass on
 * characters that XML forbids. */
__attribute__((format(printf, 3, 4))) static bool put(xmlNode *node, const char *attribute,
                                                      const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return false;
    rc_text_clean(text, length);
    bool done = node && (attribute ? xmlNewProp(node, BAD_CAST attribute, BAD_CAST text) != NULL
                                   : xmlAddChild(node, xmlNewText(BAD_CAST text)) != NULL);
    free(text);
    return done;
}

static xmlNode *add(xmlNode *parent, const char *name) {
    return xmlNewChild(parent, NULL, BAD_CAST name, NULL);
}

static double seconds_of(const json_t *result) {
    return json_number_value(json_object_get(result, "seconds"));
}

static bool add_case(xmlNode *suite, const char *suite_name, const json_t *result) {
    static const char *const elements[STANDINGS] = {"system-out", "failure", "error", "skipped"};
    const char *message = rc_result_text(result, "message"),
               *verdict = rc_result_text(result, "verdict");
    xmlNode *test = add(suite, "testcase");
    bool done =
        put(test, "name", "%s", rc_result_text(result, "name")) &&
        put(test, "classname", "ringcheck.%s.%s", suite_name, rc_result_text(result, "backend")) &&
        put(test, "time", "%.6f", seconds_of(result));
    standing stands = standing_of(result);
    if (stands == PASSED)
        return done && (!*message || put(add(test, elements[stands]), NULL, "%s", message));
    const char *rerun = rc_result_text(result, "rerun");
    const char *difference = rc_result_text(result, "difference");
    xmlNode *detail = add(test, elements[stands]);
    const char *label =
        rc_result_change(result) == RC_CHANGE_NONE ? verdict : rc_result_text(result, "change");
    return done &&
           put(detail, "message", "%s: %.*s", label, (int)strcspn(message, "\n"), message) &&
           (stands == SKIPPED || put(detail, "type", "%s", verdict)) &&
           put(detail, NULL, "%s%s%s%s%s", message, *difference ? "\n  new      " : "", difference,
               *rerun ? "\n  rerun    " : "", rerun);
}

static bool put_totals(xmlNode *node, const json_t *results) {
    size_t counts[STANDINGS] = {0};
    double seconds = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        counts[standing_of(json_array_get(results, i))]++;
        seconds += seconds_of(json_array_get(results, i));
    }
    return put(node, "tests", "%zu", json_array_size(results)) &&
           put(node, "failures", "%zu", counts[FAILURE]) &&
           put(node, "errors", "%zu", counts[ERROR]) &&
           put(node, "skipped", "%zu", counts[SKIPPED]) && put(node, "time", "%.3f", seconds);
}

static rc_status write_results(const char *path, const char *suite, const json_t *results,
                               rc_error *err) {
    xmlDoc *document = xmlNewDoc(BAD_CAST "1.0");
    xmlDocSetRootElement(document, xmlNewDocNode(document, NULL, BAD_CAST "testsuites", NULL));
    xmlNode *root = xmlDocGetRootElement(document), *cases = add(root, "testsuite");
    bool done = put_totals(root, results) && put(cases, "name", "ringcheck %s", suite) &&
                put_totals(cases, results);
    for (size_t i = 0; done && i < json_array_size(results); i++)
        done = add_case(cases, suite, json_array_get(results, i));
    xmlChar *text = NULL;
    int length;
    if (done)
        xmlDocDumpFormatMemoryEnc(document, &text, &length, "UTF-8", 1);
    rc_status status = text ? rc_output_write_text(path, (char *)text, err) : RC_OUT_OF_MEMORY(err);
    xmlFree(text);
    xmlFreeDoc(document);
    return status;
}

rc_status rc_junit_write(const char *path, const char *suite, const json_t *results,
                         const char *shortfall, rc_error *err) {
    json_t *tests = json_copy((json_t *)results);
    bool whole =
        tests && (!*shortfall ||
                  json_array_append_new(
                      tests, json_pack("{ss ss ss ss}", "name", "enough-cases-judged", "backend",
                                       "gate", "verdict", rc_verdict_names[RC_VERDICT_FAIL],
                                       "message", shortfall)) == 0);
    rc_status status = whole ? write_results(path, suite, tests, err) : RC_OUT_OF_MEMORY(err);
    json_decref(tests);
    return status;
}
