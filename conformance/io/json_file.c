#include "conformance/io/json_file.h"

#include "conformance/io/input.h"
#include "conformance/io/output.h"
#include "conformance/io/text.h"
#include "reference/base/integer.h"
#include "reference/base/pool.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_JSON_BYTES = 1 << 29, MOST_JSON_VALUES = 1 << 26, QUOTED_BYTES = 40 };

/* Jansson's tree is largest for a list of empty objects. */
static const double bytes_per_value = 128;

/* Less is never refused, so that a command that computes nothing works under any limit. */
static const double few_bytes = 1 << 24;

/* Keys count too, and an empty list or object twice. */
static int64_t count_values(const char *text, size_t length) {
    int64_t count = 0;
    bool quoted = false;
    for (size_t i = 0; i < length; i++)
        if (text[i] == '"')
            quoted = !quoted;
        else if (quoted)
            i += text[i] == '\\';
        else
            count += text[i] == ',' || text[i] == ':' || text[i] == '[' || text[i] == '{';
    return count;
}

/* The text before the problem names the field. */
static rc_status refuse(const char *text, size_t length, const json_error_t *problem,
                        rc_error *err) {
    char quote[QUOTED_BYTES + 1] = "";
    int64_t end = rc_clamp(problem->position, 0, (int64_t)length), start = end;
    while (start > 0 && end - start < QUOTED_BYTES && text[start - 1] != '\n')
        start--;
    memcpy(quote, text + start, end - start);
    rc_text_clean(quote, end - start);
    const char *shown = quote + strspn(quote, " ");
    return RC_FAIL(err, RC_INVALID, "line %d, column %d%s%s%s: %s", problem->line, problem->column,
                   *shown ? ", at `" : "", shown, *shown ? "`" : "", problem->text);
}

rc_status rc_json_load(const char *text, size_t length, int64_t most_values, size_t flags,
                       json_t **value, rc_error *err) {
    *value = NULL;
    int64_t values = count_values(text, length);
    if (values > most_values)
        return RC_FAIL(err, RC_INVALID, "it holds more than %" PRId64 " keys and values",
                       most_values);
    double bytes = bytes_per_value * (double)values + 3 * (double)length;
    if (bytes > few_bytes && rc_memory_check(bytes, err) != RC_OK)
        return RC_FAIL(err, RC_UNAVAILABLE, "its %" PRId64 " keys and values do not fit in memory",
                       values);
    json_error_t problem;
    *value = json_loadb(text, length, flags | JSON_REJECT_DUPLICATES, &problem);
    return *value ? RC_OK : refuse(text, length, &problem, err);
}

static rc_status parse(const char *name, const char *text, size_t length, json_t **value,
                       rc_error *err) {
    /* Windows editors start UTF-8 with a byte-order mark. */
    size_t mark = length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    rc_status status = rc_json_load(text + mark, length - mark, MOST_JSON_VALUES, 0, value, err);
    if (status == RC_OK)
        return RC_OK;
    return RC_FAIL(err, status, "%s: %s%s", name, err->message,
                   status == RC_INVALID ? "; it must be plain JSON, saved as UTF-8 and not UTF-16"
                                        : "");
}

rc_status rc_json_read(const char *path, json_t **value, rc_error *err) {
    *value = NULL;
    char *text;
    size_t length;
    rc_status status = rc_input_read(path, MOST_JSON_BYTES + 1, &text, &length, err);
    if (status == RC_OK && length > MOST_JSON_BYTES)
        status =
            RC_FAIL(err, RC_INVALID, "a JSON file may have up to %d MiB", MOST_JSON_BYTES >> 20);
    status = status == RC_OK ? parse(path, text, length, value, err)
                             : RC_FAIL(err, status, "%s: %s", path, err->message);
    free(text);
    return status;
}

rc_status rc_json_parse(const char *name, const char *text, json_t **value, rc_error *err) {
    return parse(name, text, strlen(text), value, err);
}

rc_status rc_document_read(const char *path, json_t **document, rc_error *err) {
    RC_TRY(rc_json_read(path, document, err));
    json_int_t format = json_integer_value(json_object_get(*document, "format"));
    if (format >= 1 && format <= RC_FORMAT)
        return RC_OK;
    json_decref(*document);
    *document = NULL;
    if (format < 1)
        return RC_FAIL(err, RC_INVALID,
                       "%s has no \"format\" number, so ringcheck did not write it", path);
    return RC_FAIL(err, RC_INVALID,
                   "%s has format %" JSON_INTEGER_FORMAT ", and this ringcheck reads up to %d; use "
                   "a newer release",
                   path, format, RC_FORMAT);
}

static void write_json(FILE *stream, const void *document) {
    json_dumpf(document, stream, JSON_INDENT(1));
    fputc('\n', stream);
}

rc_status rc_document_write(const char *path, json_t *content, rc_error *err) {
    json_t *document = json_pack("{si}", "format", RC_FORMAT);
    rc_status status = json_object_update_new(document, content) == 0
                           ? rc_output_write(path, write_json, document, err)
                           : RC_OUT_OF_MEMORY(err);
    json_decref(document);
    return status;
}

bool rc_json_whole(const json_t *value, int64_t *integer) {
    double real = json_real_value(value);
    bool whole = json_is_real(value) && real == trunc(real) && fabs(real) <= 0x1p53;
    *integer = whole ? (int64_t)real : json_integer_value(value);
    return whole || json_is_integer(value);
}

int rc_json_choice(const json_t *value, const char *const *names, int count) {
    const char *text = json_string_value(value);
    for (int i = 0; text && i < count; i++)
        if (strcmp(text, names[i]) == 0)
            return i;
    return count;
}
