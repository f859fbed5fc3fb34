/* Starts runners and ends them, from outside this process. It is the ancestor of a runner's every
 * process and of no other. It cleans up however its creator ends, even by SIGKILL, and also if one
 * of its own two processes is killed. */
#ifndef RC_SUPERVISION_SUPERVISOR_H
#define RC_SUPERVISION_SUPERVISOR_H

#include "conformance/io/paths.h"

#include <stddef.h>
#include <sys/types.h>

/* Start from `rc_supervisor supervisor = {0}`. */
typedef struct {
    pid_t process, runner;
    int channel, output;
    rc_path scratch; /* an empty folder under TMPDIR that goes with the supervisor, if one was asked
                        for */
} rc_supervisor;

/* Where a runner's standard output and error go. */
typedef struct {
    void (*take)(void *context, const char *bytes, size_t length);
    void *context;
} rc_output_callback;

/* `command` is as for rc_launch. This forks, so call it before any thread is started. */
rc_status rc_supervisor_create(char *const *command, bool with_scratch, rc_supervisor *supervisor,
                               rc_error *err);

/* One runner at a time: each start that succeeds needs a stop. */
rc_status rc_supervisor_start(rc_supervisor *supervisor, const char *folder, int64_t ranks,
                              rc_error *err);

/* Sleeps until the command exits, and sets its wait status; or for `seconds`, and is RC_TIMEOUT. */
rc_status rc_supervisor_wait(const rc_supervisor *supervisor, double seconds,
                             const rc_output_callback *callback, int *status, rc_error *err);

/* Ends all that is left of the runner. */
rc_status rc_supervisor_stop(rc_supervisor *supervisor, const rc_output_callback *callback,
                             rc_error *err);

/* Ends any runner, removes the scratch folder, and waits for both. Safe in a signal handler, and
 * for a supervisor that was never created. */
void rc_supervisor_dismiss(rc_supervisor *supervisor);

/* The same outside a handler, where the folder can go even if the whole supervisor was killed. */
void rc_supervisor_free(rc_supervisor *supervisor);

#endif
