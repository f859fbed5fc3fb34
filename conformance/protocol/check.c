#include "conformance/protocol/check.h"

#include "conformance/io/text.h"
#include "conformance/protocol/answers.h"
#include "conformance/protocol/case_file.h"

#include <dirent.h>
#include <fnmatch.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool holds(const char *folder, const char *file) {
    return access(rc_path_of("%s/%s", folder, file).text, F_OK) == 0;
}

/* `ranks` is 0 if the path is the root itself. */
static rc_status find_root(const char *path, rc_path *root, int64_t *ranks, rc_error *err) {
    *ranks = 0;
    if (!realpath(path, root->text))
        return rc_path_failure("open", path, err);
    if (holds(root->text, RC_MANIFEST_FILE))
        return RC_OK;
    char *slash = strrchr(root->text, '/');
    const char *number = slash + strlen("/ranks-");
    if (fnmatch("/ranks-[1-9]*", slash, 0) == 0 && rc_text_take_integer(&number, ranks) &&
        !*number) {
        *slash = '\0';
        if (holds(root->text, RC_MANIFEST_FILE))
            return RC_OK;
    }
    return RC_FAIL(err, RC_INVALID,
                   "%s is not a folder that emit wrote, or a ranks-N inside one: there is "
                   "no " RC_MANIFEST_FILE ", which lists the cases and is written last",
                   path);
}

static bool is_listed(const rc_manifest *manifest, const char *folder, int64_t ranks,
                      const char *run) {
    long index = strtol(rc_path_name(run), NULL, 10);
    if (index < 0 || index >= manifest->count ||
        !rc_entry_runs_on(&manifest->entries[index], ranks))
        return false;
    for (int number = 0; number < rc_rules_runs(&manifest->rules, &manifest->entries[index].c);
         number++)
        if (strcmp(run, rc_run_folder(manifest, folder, &manifest->entries[index], number).text) ==
            0)
            return true;
    return false;
}

/* A run that the manifest lacks, as after merging two folders, would go unjudged. */
static rc_status refuse_strays(const rc_emitted *emitted, int64_t ranks, rc_error *err) {
    const rc_path folder = rc_ranks_folder(emitted->root.text, ranks);
    DIR *listing = opendir(folder.text);
    if (!listing)
        return RC_OK;
    rc_status status = RC_OK;
    for (const struct dirent *item; status == RC_OK && (item = readdir(listing));) {
        const rc_path run = rc_path_of("%s/%s", folder.text, item->d_name);
        if (holds(run.text, RC_CASE_FILE) &&
            !is_listed(&emitted->manifest, folder.text, ranks, run.text))
            status = RC_FAIL(err, RC_INVALID, "%s is a run that " RC_MANIFEST_FILE " does not list",
                             run.text);
    }
    closedir(listing);
    return status;
}

/* A name matches itself, even if it holds a bracket or a star. */
static bool matches(const char *pattern, const char *name) {
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

/* With no pattern, selects every case for these ranks. Returns whether it selected any. */
static bool select_cases(rc_emitted *emitted, const char *pattern, int64_t ranks) {
    bool any = false;
    for (int64_t i = 0; i < emitted->manifest.count; i++) {
        const rc_entry *entry = &emitted->manifest.entries[i];
        if ((ranks == 0 || entry->c.ranks == ranks) && (!pattern || matches(pattern, entry->name)))
            any = emitted->selected[i] = true;
    }
    return any;
}

/* A larger machine may have emitted them, and a skip would leave their results unread. */
static rc_status check_memory(const rc_emitted *emitted, rc_error *err) {
    for (int64_t i = 0; i < emitted->manifest.count; i++) {
        const rc_entry *entry = &emitted->manifest.entries[i];
        if (emitted->selected[i] && !entry->skip &&
            rc_memory_check(rc_judging_bytes(&entry->c), err) != RC_OK)
            return RC_FAIL(err, RC_UNAVAILABLE, RC_MANIFEST_FILE ": the case %.200s %s",
                           entry->name, err->message);
    }
    return RC_OK;
}

rc_status rc_emitted_open(const char *path, const rc_selection *selection, rc_pool *pool,
                          rc_emitted *emitted, rc_error *err) {
    int64_t ranks;
    const rc_manifest *manifest = &emitted->manifest;
    RC_TRY(find_root(path, &emitted->root, &ranks, err));
    RC_TRY(rc_manifest_read(emitted->root.text, pool, &emitted->manifest, err));
    for (int64_t each = 1; each <= RC_MAX_RANKS; each++)
        if (ranks == 0 || each == ranks)
            RC_TRY(refuse_strays(emitted, each, err));
    emitted->selected = rc_pool_zeros(pool, manifest->count, sizeof(bool));
    if (!emitted->selected)
        return RC_OUT_OF_MEMORY(err);
    if (selection->pattern_count == 0)
        select_cases(emitted, NULL, ranks);
    for (int i = 0; i < selection->pattern_count; i++)
        if (!select_cases(emitted, selection->patterns[i], ranks))
            return RC_FAIL(err, RC_INVALID, "\"%s\" matches no case in %s", selection->patterns[i],
                           path);
    return check_memory(emitted, err);
}

static void check_entry(const rc_emitted *emitted, const rc_entry *entry, rc_trials *trials,
                        rc_result *result, rc_period *written) {
    const rc_path folder = rc_ranks_folder(emitted->root.text, entry->c.ranks);
    rc_answers answers = {.manifest = &emitted->manifest,
                          .folder = folder.text,
                          .entry = entry,
                          .survey = rc_survey_take(&emitted->manifest, folder.text, entry),
                          .if_unfinished = RC_VERDICT_CRASH,
                          .why_unfinished = "the runner did not finish"};
    rc_period_extend(written, &answers.survey.written);
    rc_survey_excuse(&answers.survey);
    rc_answers_judge(&answers, trials, result);
}

static rc_status check_ranks(const rc_emitted *emitted, int64_t ranks, rc_trials *trials,
                             const rc_observer *observer, rc_period *written, rc_error *err) {
    for (int64_t i = 0; i < emitted->manifest.count; i++) {
        const rc_entry *entry = &emitted->manifest.entries[i];
        if (!emitted->selected[i] || entry->c.ranks != ranks)
            continue;
        observer->progress(observer->context, "judging", entry);
        double start = omp_get_wtime();
        rc_result result;
        if (entry->skip)
            rc_result_unjudged(&result, RC_UNAVAILABLE, entry->skip);
        else
            check_entry(emitted, entry, trials, &result, written);
        RC_TRY(observer->result(observer->context, entry, &result, omp_get_wtime() - start, err));
    }
    return RC_OK;
}

rc_status rc_emitted_check(const rc_emitted *emitted, rc_rules rules, const rc_observer *observer,
                           rc_period *written, rc_error *err) {
    rc_trials trials = {.rules = rules};
    rc_status status = RC_OK;
    *written = (rc_period){0};
    for (int64_t ranks = 1; ranks <= RC_MAX_RANKS && status == RC_OK; ranks++)
        status = check_ranks(emitted, ranks, &trials, observer, written, err);
    rc_trials_free(&trials);
    return status;
}
