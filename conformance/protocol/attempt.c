#include "conformance/protocol/attempt.h"

#include "conformance/supervision/open_watch.h"

#include <malloc.h>
#include <math.h>
#include <omp.h>
#include <string.h>
#include <sys/wait.h>

/* After one rank's error the others may wait for it for ever; this lets them write theirs. */
static const double after_error_seconds = 2;

/* For a runner that has finished every run to exit by itself. */
static const double exit_seconds = 10;

/* An exit wakes us at once, so looking at the files serves only deadlines and progress. The pause
 * grows with the time that a look takes, which leaves the runner 98% of this core. */
static const double least_pause = 0.1, pause_per_look = 50;

/* A runner that prints in an endless loop must not fill the disk before it times out. */
static const off_t most_log_bytes = 1 << 30;

typedef struct {
    const rc_runner *runner;
    const rc_manifest *manifest;
    const char *folder;
    rc_task *tasks;
    int64_t count;
    rc_open_watch open_watch;
    rc_transcript output;
} attempt;

typedef struct {
    int64_t finished_runs;
    rc_task *current; /* the first that is unfinished, or NULL */
    bool raised;      /* in that one or an earlier one */
} progress_so_far;

static void take_output(void *context, const char *bytes, size_t length) {
    attempt *a = context;
    rc_transcript_add(&a->output, bytes, length);
    FILE *log = a->runner->log;
    if (!log || ftello(log) >= most_log_bytes)
        return;
    fwrite(bytes, 1, length, log);
    if (ftello(log) >= most_log_bytes)
        fputs("\n== ringcheck: the log is too long, and all further output is left out\n", log);
    fflush(log);
}

static progress_so_far look(const attempt *a, bool at_finished_too) {
    progress_so_far now = {0};
    for (rc_task *task = a->tasks; task < a->tasks + a->count; task++) {
        if (at_finished_too || !rc_survey_is_finished(&task->survey))
            task->survey = rc_survey_take(a->manifest, a->folder, task->entry);
        now.finished_runs += rc_survey_count(&task->survey, RC_RUN_ANSWERED, RC_RUN_RAISED);
        now.raised = now.raised || (!now.current && rc_survey_has_error(&task->survey));
        if (!now.current && !rc_survey_is_finished(&task->survey))
            now.current = task;
    }
    return now;
}

static void word_exit(int status, rc_ending *ending) {
    *ending = (rc_ending){.exited = true, .clean_exit = status == 0};
    if (WIFSIGNALED(status))
        snprintf(ending->text, sizeof ending->text, "the runner was killed by signal %d (%s)",
                 WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        snprintf(ending->text, sizeof ending->text, "the runner exited with status %d",
                 WEXITSTATUS(status));
}

static void word_stop(const progress_so_far *now, double patience, rc_ending *ending) {
    *ending = (rc_ending){.timed_out = !now->raised};
    if (now->raised)
        snprintf(ending->text, sizeof ending->text, "the runner was stopped after an error");
    else
        snprintf(ending->text, sizeof ending->text, "the runner %s %g s",
                 now->current ? "finished no run in" : "had not exited after", patience);
}

static double exit_patience(const rc_runner *runner) {
    return runner->exit_timeout > 0 ? runner->exit_timeout : fmin(exit_seconds, runner->timeout);
}

static rc_status watch(attempt *a, const rc_output_callback *callback, const rc_observer *observer,
                       rc_ending *ending, rc_error *err) {
    const rc_runner *runner = a->runner;
    progress_so_far now = {.current = a->tasks};
    double patience = runner->timeout + runner->startup_timeout, pause = least_pause;
    for (double since = omp_get_wtime(), looked = since; looked < since + patience;) {
        if (now.current)
            observer->progress(observer->context, "running", now.current->entry);
        int wait_status;
        rc_status status =
            rc_supervisor_wait(runner->supervisor, fmin(pause, since + patience - looked), callback,
                               &wait_status, err);
        double woke = omp_get_wtime();
        if (now.current)
            now.current->seconds += woke - looked;
        if (status == RC_OK)
            word_exit(wait_status, ending);
        if (status != RC_TIMEOUT)
            return status;

        const progress_so_far before = now;
        rc_open_watch_fired(&a->open_watch);
        now = look(a, false);
        looked = woke;
        pause = fmax(least_pause, pause_per_look * (omp_get_wtime() - woke));
        if (!before.raised && (now.raised || now.finished_runs > before.finished_runs)) {
            since = woke;
            patience = now.raised    ? after_error_seconds
                       : now.current ? runner->timeout
                                     : exit_patience(runner);
        }
    }
    word_stop(&now, patience, ending);
    return RC_OK;
}

static rc_status run(attempt *a, const rc_observer *observer, rc_ending *ending, rc_error *err) {
    const rc_runner *runner = a->runner;
    const rc_output_callback callback = {take_output, a};
    look(a, true);
    a->open_watch = rc_open_watch_create(a->folder);
    if (runner->log)
        fprintf(runner->log, "== ringcheck: starting the runner on %s\n", a->folder);
    malloc_trim(0); /* the runner may need what making its inputs took */
    RC_TRY(rc_supervisor_start(runner->supervisor, a->folder, a->tasks->entry->c.ranks, err));
    RC_TRY(watch(a, &callback, observer, ending, err));
    ending->opened_folder = rc_open_watch_fired(&a->open_watch);
    look(a, true);
    ending->output = a->output;
    rc_transcript_end(&ending->output);
    RC_TRY(rc_supervisor_stop(runner->supervisor, &callback, err));
    if (runner->log)
        fprintf(runner->log, "\n== ringcheck: %s\n", ending->text);
    return RC_OK;
}

rc_status rc_attempt(const rc_runner *runner, const rc_manifest *manifest, const char *folder,
                     rc_task *tasks, int64_t count, const rc_observer *observer, rc_ending *ending,
                     rc_error *err) {
    attempt a = {runner, manifest, folder, tasks, count, .output = {.lines = 0}};
    rc_status status = run(&a, observer, ending, err);
    rc_open_watch_free(&a.open_watch);
    return status;
}
