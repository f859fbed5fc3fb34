#include "conformance/protocol/survey.h"

#include "conformance/files/safetensors.h"

#include <math.h>
#include <sys/stat.h>

/* Only a plain file counts, since opening a pipe could block. */
static bool exists(const rc_path *path, struct stat *info) {
    return stat(path->text, info) == 0 && S_ISREG(info->st_mode);
}

/* A file that is broken in another way is finished, and fails when it is read. */
static bool is_cut_short(const rc_path *path) {
    rc_safetensors file;
    rc_error ignored;
    bool cut_short = rc_safetensors_open(path->text, &file, &ignored) != RC_OK && file.cut_short;
    rc_safetensors_close(&file);
    return cut_short;
}

static void count_rank(rc_run_survey *tally, int64_t rank) {
    if (tally->ranks++ == 0)
        tally->rank = rank;
}

static rc_run_survey survey_run(const char *run, int64_t ranks) {
    rc_run_survey raised = {.state = RC_RUN_RAISED}, refused = {.state = RC_RUN_REFUSED},
                  lacking = {.state = RC_RUN_UNTOUCHED};
    double earliest = INFINITY;
    for (int64_t rank = 0; rank < ranks; rank++) {
        struct stat info;
        rc_path path = rc_path_of_rank(run, RC_FILE_ERROR, rank);
        if (exists(&path, &info)) {
            double written = (double)info.st_mtim.tv_sec + 1e-9 * (double)info.st_mtim.tv_nsec;
            raised.ranks++;
            raised.rank = written < earliest ? rank : raised.rank;
            earliest = fmin(earliest, written);
        }
        path = rc_path_of_rank(run, RC_FILE_REFUSED, rank);
        if (exists(&path, &info))
            count_rank(&refused, rank);
        path = rc_path_of_rank(run, RC_FILE_OUT, rank);
        bool begun = exists(&path, &info);
        lacking.state = begun ? RC_RUN_BEGUN : lacking.state;
        if (!begun || is_cut_short(&path))
            count_rank(&lacking, rank);
    }
    if (raised.ranks > 0 || refused.ranks > 0)
        return raised.ranks > 0 ? raised : refused;
    return lacking.ranks > 0 ? lacking : (rc_run_survey){.state = RC_RUN_ANSWERED};
}

rc_survey rc_survey_take(const rc_manifest *manifest, const char *folder, const rc_entry *entry) {
    rc_survey survey = {0};
    for (int run = 0; run < rc_rules_runs(&manifest->rules, &entry->c); run++)
        survey.runs[run] =
            survey_run(rc_run_folder(manifest, folder, entry, run).text, entry->c.ranks);
    return survey;
}

int rc_survey_count(const rc_survey *survey, rc_run_state least, rc_run_state most) {
    int count = 0;
    for (int run = 0; run < RC_MAX_RUNS; run++)
        count += survey->runs[run].state >= least && survey->runs[run].state <= most;
    return count;
}

void rc_survey_excuse(rc_survey *survey) {
    bool refused = rc_survey_count(survey, RC_RUN_REFUSED, RC_RUN_REFUSED) > 0;
    for (int run = 0; refused && run < RC_MAX_RUNS; run++)
        if (survey->runs[run].state == RC_RUN_UNTOUCHED)
            survey->runs[run].state = RC_RUN_NOT_ASKED;
}
