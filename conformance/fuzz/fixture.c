#include "conformance/fuzz/fixture.h"

#include "conformance/formats/case_json.h"
#include "conformance/io/text.h"

#include <errno.h>
#include <string.h>

static void write_fixture(FILE *stream, const rc_failure *failure) {
    const char *message = failure->result.message;
    rc_error guards;
    rc_error_set(&guards, "Found by fuzzing: %.*s", (int)strcspn(message, "\n"), message);
    json_t *fixture = json_pack("{so}", "guards", rc_text_to_json(guards.message));
    json_object_update_new(fixture, rc_case_to_brief_json(&failure->entry.c));
    json_dumpf(fixture, stream, JSON_INDENT(2));
    fputc('\n', stream);
    json_decref(fixture);
}

rc_status rc_fixture_save(const char *folder, const rc_failure *failure, rc_path *path,
                          rc_error *err) {
    RC_TRY(rc_folder_ensure(folder, err));
    *path = rc_path_of("%s/%s.json", folder, failure->entry.name);
    FILE *stream;
    for (int copy = 2; !(stream = fopen(path->text, "wx")) && errno == EEXIST; copy++)
        *path = rc_path_of("%s/%s-%d.json", folder, failure->entry.name, copy);
    if (!stream)
        return rc_path_failure("write", path->text, err);
    write_fixture(stream, failure);
    bool failed = ferror(stream);
    if (fclose(stream) == 0 && !failed)
        return RC_OK;
    rc_status status = rc_path_failure("write", path->text, err);
    remove(path->text);
    return status;
}
