#include "conformance/files/document.h"

#include "conformance/files/output.h"
#include "reference/pool.h"

#include <errno.h>
#include <string.h>

static rc_status refuse(const char *name, const json_error_t *problem, rc_error *err) {
    return RC_FAIL(err, RC_INVALID, "%s: line %d, column %d: %s; it must be JSON in UTF-8", name,
                   problem->line, problem->column, problem->text);
}

rc_status rc_json_read(const char *path, json_t **value, rc_error *err) {
    *value = NULL;
    FILE *stream = fopen(path, "r");
    if (!stream)
        return RC_FAIL(err, RC_INVALID, "%s: %s", path, strerror(errno));
    /* Windows editors start UTF-8 with a byte-order mark. */
    (void)!fscanf(stream, "\xEF\xBB\xBF");
    json_error_t problem;
    *value = json_loadf(stream, JSON_REJECT_DUPLICATES, &problem);
    if (ferror(stream))
        snprintf(problem.text, sizeof problem.text, "%s", strerror(errno));
    fclose(stream);
    return *value ? RC_OK : refuse(path, &problem, err);
}

rc_status rc_json_parse(const char *name, const char *text, json_t **value, rc_error *err) {
    json_error_t problem;
    *value = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
    return *value ? RC_OK : refuse(name, &problem, err);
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
