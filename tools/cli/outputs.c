#include "tools/cli/outputs.h"

#include "conformance/formats/recognise.h"
#include "conformance/io/json_file.h"
#include "conformance/io/output.h"
#include "conformance/protocol/manifest.h"
#include "conformance/results/junit.h"
#include "reference/base/integer.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum { JSON, JUNIT, TRUTH, OUTPUTS } output;

static const char *path_of(const cli_outputs *outputs, output which) {
    const cli_options *options = outputs->options;
    return which == JSON ? options->json : which == JUNIT ? options->junit : options->out;
}

static bool is_own(const cli_outputs *outputs, output which) {
    const char *path = path_of(outputs, which);
    return which == JSON    ? rc_file_is_own_json(path, outputs->json_key)
           : which == JUNIT ? rc_file_is_own_junit(path)
                            : rc_file_is_own_truth(path);
}

static rc_status refuse_foreign(const cli_outputs *outputs, output which, rc_error *err) {
    static const char *const flags[OUTPUTS] = {"--json", "--junit", "--out"};
    const char *path = path_of(outputs, which);
    if (!rc_output_has_content(path) || is_own(outputs, which))
        return RC_OK;
    return RC_FAIL(err, RC_INVALID,
                   "%s would replace %s, which is not an earlier output of its kind; name another "
                   "file, or remove that one",
                   flags[which], path);
}

static rc_status refuse_input(const char *path, const char *input, rc_error *err) {
    return input && rc_output_is_input(path, input)
               ? RC_FAIL(err, RC_INVALID, "writing %s would replace the input %s", path, input)
               : RC_OK;
}

static rc_status refuse_inputs(const cli_options *options, const char *path, rc_error *err) {
    const rc_path manifest =
        rc_path_of("%s/" RC_MANIFEST_FILE, options->folder ? options->folder : "");
    const char *const inputs[] = {options->expect, options->in, options->got,
                                  options->folder ? manifest.text : NULL};
    for (int i = 0; i < RC_COUNT(inputs); i++)
        RC_TRY(refuse_input(path, inputs[i], err));
    for (int i = 0; i < options->selection.pattern_count; i++)
        RC_TRY(refuse_input(path, options->selection.patterns[i], err));
    return RC_OK;
}

/* What follows `folder` in `path`, or NULL if it is not that folder or in it. */
static const char *within(const char *folder, const char *path) {
    size_t length = strlen(folder);
    bool inside = strncmp(folder, path, length) == 0 && (path[length] == '/' || !path[length]);
    return inside ? path + length + (path[length] == '/') : NULL;
}

/* --keep makes its folder, with any parents, once the work starts. */
static rc_status check_place(const char *keep, const char *path, rc_error *err) {
    char root[PATH_MAX], file[PATH_MAX];
    if (!keep || !rc_output_resolve(keep, root) || !rc_output_resolve(path, file))
        return rc_output_check(path, err);
    const char *rest = within(root, file);
    if (within(file, root) ||
        (rest && rc_root_reserves(rc_path_of("%.*s", (int)strcspn(rest, "/"), rest).text)))
        return RC_FAIL(err, RC_INVALID, "cannot write %s: --keep %s needs that name", path, keep);
    *strrchr(file, '/') = '\0';
    bool will_be_made =
        *file && within(file, root) && access(file, F_OK) != 0 && path[strlen(path) - 1] != '/';
    return will_be_made ? RC_OK : rc_output_check(path, err);
}

rc_status cli_outputs_check(const cli_outputs *outputs, rc_error *err) {
    const cli_options *options = outputs->options;
    if (options->json && options->junit && rc_output_is_same(options->json, options->junit))
        return RC_FAIL(err, RC_INVALID, "--json and --junit both name %s", options->json);
    for (output which = 0; which < OUTPUTS; which++) {
        const char *path = path_of(outputs, which);
        if (!path)
            continue;
        RC_TRY(check_place(options->keep, path, err));
        RC_TRY(refuse_inputs(options, path, err));
        RC_TRY(refuse_foreign(outputs, which, err));
    }
    return RC_OK;
}

/* By any word, since a misspelt --expect names the baseline too. */
static bool is_named_otherwise(const cli_options *options, const char *path) {
    for (int i = 0; i < options->other_count; i++) {
        const char *word = options->other_words[i], *equals = strchr(word, '=');
        if (rc_output_is_input(path, word) || (equals && rc_output_is_input(path, equals + 1)))
            return true;
    }
    return false;
}

static void withdraw(const cli_outputs *outputs, output which, mode_t *mode) {
    const char *path = path_of(outputs, which);
    if (path && rc_output_has_content(path) && is_own(outputs, which) &&
        !is_named_otherwise(outputs->options, path))
        *mode = rc_output_remove(path);
}

void cli_outputs_withdraw(cli_outputs *outputs) {
    if (!cli_has_results(outputs->json_key))
        return;
    withdraw(outputs, JSON, &outputs->json_mode);
    withdraw(outputs, JUNIT, &outputs->junit_mode);
}

static json_t *content_of(const char *key, const cli_outcome *outcome) {
    json_t *content = json_pack("{sO}", key, outcome->items);
    if (*outcome->shortfall)
        json_object_set_new(content, "shortfall", json_string(outcome->shortfall));
    if (outcome->written)
        json_object_set(content, "written", outcome->written);
    return content;
}

static rc_status write_report(const cli_outputs *outputs, output which, const char *command,
                              const cli_outcome *outcome, rc_error *err) {
    const char *path = path_of(outputs, which);
    if (!path)
        return RC_OK;
    /* Again, since a runner may have put something there. */
    RC_TRY(refuse_foreign(outputs, which, err));
    /* The file is as private, or as shared, as the one that was withdrawn. */
    mode_t mode = which == JSON ? outputs->json_mode : outputs->junit_mode, usual = umask(0);
    umask(mode ? ~mode & ACCESSPERMS : usual);
    rc_status status = which == JSON
                           ? rc_document_write(path, content_of(outputs->json_key, outcome), err)
                           : rc_junit_write(path, command, outcome->items, outcome->shortfall, err);
    umask(usual);
    return status;
}

rc_status cli_outputs_write(const cli_outputs *outputs, const char *command,
                            const cli_outcome *outcome, rc_error *err) {
    RC_TRY(write_report(outputs, JSON, command, outcome, err));
    return write_report(outputs, JUNIT, command, outcome, err);
}
