#include "conformance/protocol/survey.h"

#include "conformance/io/safetensors.h"
#include "conformance/protocol/rank_files.h"
#include "reference/base/integer.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The ranks' files that a run's folder lists. Only those may be looked up: NFS remembers a failed
 * lookup for up to a minute, whatever another machine writes, but opens a folder afresh. */
typedef struct {
    const char *run;
    bool has[RC_FILE_ERROR + 1][RC_MAX_RANKS];
} listing;

static listing list_run(const char *run, int64_t ranks) {
    listing found = {run, {{false}}};
    DIR *folder = opendir(run);
    if (!folder) {
        /* A folder that cannot be listed may still be searched. */
        memset(found.has, errno != ENOENT, sizeof found.has);
        return found;
    }
    for (const struct dirent *item; (item = readdir(folder));) {
        const char *dot = strchr(item->d_name, '.');
        long rank = dot ? strtol(dot + 1, NULL, 10) : -1;
        for (rc_rank_file file = RC_FILE_OUT; file <= RC_FILE_ERROR; file++)
            if (rank >= 0 && rank < ranks &&
                strcmp(item->d_name, rc_path_name(rc_path_of_rank("", file, rank).text)) == 0)
                found.has[file][rank] = true;
    }
    closedir(folder);
    return found;
}

static double written_at(const struct stat *info) {
    return (double)info->st_mtim.tv_sec + 1e-9 * (double)info->st_mtim.tv_nsec;
}

/* Only a plain file counts, since opening a pipe could block. */
static bool exists(const listing *files, rc_rank_file file, int64_t rank, struct stat *info,
                   rc_period *written) {
    if (!files->has[file][rank] || stat(rc_path_of_rank(files->run, file, rank).text, info) != 0 ||
        !S_ISREG(info->st_mode))
        return false;
    rc_period_extend(written, &(rc_period){true, info->st_mtime, info->st_mtime});
    return true;
}

/* A file that is broken in another way is finished, and fails when it is read. */
static bool is_cut_short(const char *path) {
    rc_safetensors file;
    rc_error ignored;
    bool cut_short = rc_safetensors_open(path, &file, &ignored) != RC_OK && file.cut_short;
    rc_safetensors_close(&file);
    return cut_short;
}

static void count_rank(rc_run_survey *tally, int64_t rank) {
    if (tally->ranks++ == 0)
        tally->rank = rank;
}

static rc_run_survey survey_run(const char *run, int64_t ranks, rc_period *written) {
    rc_run_survey raised = {.state = RC_RUN_RAISED},
                  refused = {.state = RC_RUN_REFUSED, .has_refusal = true},
                  lacking = {.state = RC_RUN_UNTOUCHED};
    const listing files = list_run(run, ranks);
    double earliest = INFINITY;
    for (int64_t rank = 0; rank < ranks; rank++) {
        struct stat info;
        if (exists(&files, RC_FILE_ERROR, rank, &info, written)) {
            raised.ranks++;
            raised.rank = written_at(&info) < earliest ? rank : raised.rank;
            earliest = fmin(earliest, written_at(&info));
        }
        if (exists(&files, RC_FILE_REFUSED, rank, &info, written))
            count_rank(&refused, rank);
        bool begun = exists(&files, RC_FILE_OUT, rank, &info, written);
        lacking.state = begun ? RC_RUN_BEGUN : lacking.state;
        lacking.cut_short = lacking.ranks == 0 ? begun : lacking.cut_short;
        if (!begun || is_cut_short(rc_path_of_rank(run, RC_FILE_OUT, rank).text))
            count_rank(&lacking, rank);
    }
    if (raised.ranks > 0)
        return raised;
    if (refused.ranks == 0)
        return lacking.ranks > 0 ? lacking : (rc_run_survey){.state = RC_RUN_ANSWERED};
    refused.state = lacking.ranks > 0 ? RC_RUN_REFUSED : RC_RUN_ANSWERED;
    return refused;
}

void rc_period_extend(rc_period *period, const rc_period *more) {
    if (more->any)
        *period = !period->any ? *more
                               : (rc_period){true, rc_min(period->first, more->first),
                                             rc_max(period->last, more->last)};
}

rc_survey rc_survey_take(const rc_manifest *manifest, const char *folder, const rc_entry *entry) {
    rc_survey survey = {0};
    for (int run = 0; run < rc_rules_runs(&manifest->rules, &entry->c); run++)
        survey.runs[run] = survey_run(rc_run_folder(manifest, folder, entry, run).text,
                                      entry->c.ranks, &survey.written);
    return survey;
}

int rc_survey_count(const rc_survey *survey, rc_run_state least, rc_run_state most) {
    int count = 0;
    for (int run = 0; run < RC_MAX_RUNS; run++)
        count += survey->runs[run].state >= least && survey->runs[run].state <= most;
    return count;
}

int rc_survey_first_refusal(const rc_survey *survey) {
    int run = 0;
    while (run < RC_MAX_RUNS && !survey->runs[run].has_refusal)
        run++;
    return run;
}

void rc_survey_excuse(rc_survey *survey) {
    bool refused = rc_survey_first_refusal(survey) < RC_MAX_RUNS;
    for (int run = 0; refused && run < RC_MAX_RUNS; run++)
        if (survey->runs[run].state == RC_RUN_UNTOUCHED)
            survey->runs[run].state = RC_RUN_NOT_ASKED;
}
