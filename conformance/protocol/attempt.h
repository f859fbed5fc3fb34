/* One start of a runner on one folder, watched until it ends or has to be ended. */
#ifndef RC_PROTOCOL_ATTEMPT_H
#define RC_PROTOCOL_ATTEMPT_H

#include "conformance/protocol/observer.h"
#include "conformance/protocol/survey.h"
#include "conformance/supervision/supervisor.h"
#include "conformance/supervision/transcript.h"

#include <stdio.h>

typedef struct {
    rc_supervisor *supervisor;
    double timeout;         /* the longest wait for the next finished run */
    double startup_timeout; /* added for the first */
    double
        exit_timeout; /* after the last, and then it is a hang; with 0, a short wait and a note */
    FILE *log;        /* gets all the output; may be NULL */
} rc_runner;

/* A case that the runner is given. */
typedef struct {
    const rc_entry *entry;
    rc_survey survey; /* just before the runner was stopped: what that provokes does not count */
    double seconds;   /* for which it was the first unfinished case */
} rc_task;

typedef struct {
    bool exited;     /* by itself */
    bool clean_exit; /* with status 0 */
    bool timed_out;
    bool opened_folder;   /* as far as this machine can tell */
    char text[128];       /* "the runner exited with status 1" */
    rc_transcript output; /* until then */
} rc_ending;

/* The tasks are those in `folder`, in order, and at least one. No process is left on return. */
rc_status rc_attempt(const rc_runner *runner, const rc_manifest *manifest, const char *folder,
                     rc_task *tasks, int64_t count, const rc_observer *observer, rc_ending *ending,
                     rc_error *err);

#endif
