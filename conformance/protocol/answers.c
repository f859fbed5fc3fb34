#include "conformance/protocol/answers.h"

#include "conformance/io/input.h"
#include "conformance/io/text.h"
#include "conformance/protocol/case_file.h"
#include "conformance/protocol/own_layout.h"
#include "conformance/protocol/rank_files.h"
#include "conformance/protocol/shard_file.h"
#include "conformance/supervision/transcript.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const rc_answers *answers;
    bool forward_only;
    bool out_of_memory;
} reader;

static rc_path folder_of(const rc_answers *a, int run) {
    return rc_run_folder(a->manifest, a->folder, a->entry, run);
}

/* A file that cannot be read has no lines; that it exists has said enough. */
static void read_lines(const rc_path *path, rc_transcript *lines) {
    enum { MOST_BYTES = 1 << 24 };
    char *bytes;
    size_t length;
    rc_error ignored;
    rc_input_read(path->text, MOST_BYTES, &bytes, &length, &ignored);
    *lines = (rc_transcript){0};
    rc_transcript_add(lines, bytes, length);
    rc_transcript_end(lines);
    free(bytes);
}

/* The bare reason, so that equal ones can be counted together. */
static rc_verdict word_refusal(const rc_answers *a, rc_error *why) {
    int run = rc_survey_first_refusal(&a->survey);
    const rc_path path =
        rc_path_of_rank(folder_of(a, run).text, RC_FILE_REFUSED, a->survey.runs[run].rank);
    char reason[RC_QUOTED_WIDTH + 1];
    FILE *stream = rc_input_open(path.text);
    size_t length = stream ? fread(reason, 1, sizeof reason - 1, stream) : 0;
    if (stream)
        fclose(stream);
    for (size_t i = 0; i < length; i++)
        reason[i] = (char)(reason[i] == '\n' || reason[i] == '\r' ? ' ' : reason[i]);
    rc_text_clean(reason, length);
    while (length > 0 && reason[length - 1] == ' ')
        length--;
    reason[length] = '\0';
    return RC_FAIL(why, RC_VERDICT_REFUSED, "%s",
                   length > 0 ? reason + strspn(reason, " ") : "no reason given");
}

static rc_verdict word_error(const char *folder, const rc_run_survey *found, rc_error *why) {
    const rc_path path = rc_path_of_rank(folder, RC_FILE_ERROR, found->rank);
    rc_error_set(why, "rank %" PRId64 " raised an error in %s", found->rank, rc_path_name(folder));
    if (found->ranks > 1)
        rc_error_set(why, "%s, as did %" PRId64 " more", why->message, found->ranks - 1);
    rc_transcript lines;
    read_lines(&path, &lines);
    rc_transcript_quote(&lines, why->message, sizeof why->message);
    return RC_VERDICT_CRASH;
}

static rc_verdict word_absence(const rc_answers *a, const char *folder, const rc_run_survey *found,
                               rc_error *why) {
    const rc_path path = rc_path_of_rank(folder, RC_FILE_OUT, found->rank);
    rc_error_set(
        why, "%s%s: %s/%s is %s", a->why_unfinished,
        a->survey.written.any || a->reached ? "" : ", and nothing shows that it reached this case",
        rc_path_name(folder), rc_path_name(path.text), found->cut_short ? "cut short" : "missing");
    if (a->entry->c.ranks > 1)
        rc_error_set(why, "%s (%" PRId64 " of %" PRId64 " ranks have no result)", why->message,
                     found->ranks, a->entry->c.ranks);
    return a->if_unfinished;
}

static rc_status read_results(const reader *r, const char *folder, const rc_run *run,
                              rc_answer *answer, rc_error *err) {
    const rc_answers *a = r->answers;
    RC_TRY(rc_case_file_confirm(folder, a->entry->name, run, a->manifest->rules.forward_only, err));
    rc_tensors *results = rc_pool_alloc(run->pool, run->problem->c.ranks, sizeof *results);
    rc_layout *own = rc_pool_alloc(run->pool, 1, sizeof *own);
    if (!results || !own)
        return RC_OUT_OF_MEMORY(err);
    if (run->problem->c.layout == RC_OWN) {
        RC_TRY(rc_own_layout_read(folder, &run->problem->c, run->pool, own, err));
        answer->layout = own;
    }
    for (int32_t rank = 0; rank < run->problem->c.ranks; rank++)
        RC_TRY(rc_shard_read_results(folder, &run->problem->c, answer->layout, rank,
                                     r->forward_only, run->pool, &results[rank], err));
    answer->results = results;
    return RC_OK;
}

/* If memory runs out here, that is no fault of the runner's. */
static rc_verdict take_results(reader *r, const char *folder, const rc_run *run, rc_answer *given,
                               rc_error *why) {
    errno = 0;
    rc_status status = read_results(r, folder, run, given, why);
    if (status == RC_OK)
        return RC_VERDICT_PASS;
    bool out_of_memory = status == RC_UNAVAILABLE || run->pool->exhausted || errno == ENOMEM;
    r->out_of_memory |= out_of_memory;
    rc_text_clean(why->message, strlen(why->message));
    return RC_FAIL(why, out_of_memory ? RC_VERDICT_SKIPPED : RC_VERDICT_FAIL, "in %s, %s",
                   rc_path_name(folder), why->message);
}

static rc_verdict answer(const rc_subject *self, const rc_run *run, rc_answer *given,
                         rc_error *why) {
    reader *r = self->context;
    int number =
        rc_rules_first_run(&r->answers->manifest->rules, &run->problem->c, run->kind) + run->repeat;
    const rc_run_survey *found = &r->answers->survey.runs[number];
    const rc_path folder = folder_of(r->answers, number);
    switch (found->state) {
    case RC_RUN_UNTOUCHED:
    case RC_RUN_BEGUN:
        return word_absence(r->answers, folder.text, found, why);
    case RC_RUN_RAISED:
        return word_error(folder.text, found, why);
    case RC_RUN_ANSWERED:
        return take_results(r, folder.text, run, given, why);
    default:
        return word_refusal(r->answers, why);
    }
}

void rc_answers_judge(const rc_answers *answers, rc_trials *trials, rc_result *result) {
    reader r = {answers, trials->rules.forward_only, false};
    const rc_subject subject = {.answer = answer, .context = &r};
    rc_trials_judge(trials, &answers->entry->c, &subject, result);
    result->out_of_memory |= r.out_of_memory;
    result->unreached = !answers->survey.written.any && !answers->reached;
}
