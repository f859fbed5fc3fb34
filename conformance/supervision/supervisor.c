#include "conformance/supervision/supervisor.h"

#include "conformance/supervision/supervisor_process.h"
#include "reference/base/integer.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <omp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static rc_status make_scratch(rc_path *scratch, rc_error *err) {
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    *scratch = rc_path_of("%s/ringcheck-XXXXXX", parent);
    return mkdtemp(scratch->text) ? RC_OK : rc_path_failure("create a folder in", parent, err);
}

static rc_status fork_supervisor(char *const *command, rc_supervisor *supervisor, rc_error *err) {
    int channel[2] = {-1, -1}, output[2] = {-1, -1};
    bool ready = pipe2(output, O_CLOEXEC) == 0 &&
                 socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) == 0;
    pid_t process = ready ? fork() : -1;
    if (process < 0)
        rc_error_set(err, "cannot start a process: %s", strerror(errno));
    if (process <= 0) {
        close(channel[0]);
        close(output[0]);
    }
    if (process == 0)
        rc_supervise(command, channel[1], output[1], supervisor->scratch.text);
    if (process < 0)
        rc_supervisor_free(supervisor);
    close(channel[1]);
    close(output[1]);
    supervisor->process = process;
    supervisor->channel = channel[0];
    supervisor->output = output[0];
    return process > 0 ? RC_OK : RC_UNAVAILABLE;
}

rc_status rc_supervisor_create(char *const *command, bool with_scratch, rc_supervisor *supervisor,
                               rc_error *err) {
    /* No signal may come between the making of the folder and that of its remover. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    rc_status status = with_scratch ? make_scratch(&supervisor->scratch, err) : RC_OK;
    if (status == RC_OK)
        status = fork_supervisor(command, supervisor, err);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

/* Only what the pipe holds now, so that a flood cannot hold up a deadline. */
static void drain(const rc_supervisor *supervisor, const rc_output_callback *callback) {
    char bytes[1 << 16];
    int waiting = 0;
    ioctl(supervisor->output, FIONREAD, &waiting);
    for (ssize_t length = 1; waiting > 0 && length > 0; waiting -= (int)length) {
        length = read(supervisor->output, bytes, rc_min(waiting, sizeof bytes));
        if (length > 0)
            callback->take(callback->context, bytes, length);
    }
}

/* Both of the supervisor's processes were killed. A launcher passes this on to its workers. */
static rc_status stand_in(const rc_supervisor *supervisor, rc_error *err) {
    if (supervisor->runner > 0)
        kill(-supervisor->runner, SIGTERM);
    return RC_FAIL(err, RC_FAILED, RC_SUPERVISOR_WAS_KILLED);
}

/* Waits for a message about `wanted`. Without a sink, output stays in the pipe. */
static rc_status await(const rc_supervisor *supervisor, rc_topic wanted, double seconds,
                       const rc_output_callback *callback, rc_supervisor_message *m,
                       rc_error *err) {
    const double longest_sleep = 1000;
    double deadline = omp_get_wtime() + seconds;
    do {
        struct pollfd events[] = {{supervisor->channel, POLLIN, 0},
                                  {supervisor->output, POLLIN, 0}};
        double left = fmin(fmax(deadline - omp_get_wtime(), 0), longest_sleep);
        poll(events, callback ? 2 : 1, (int)ceil(1000 * left));
        if (callback)
            drain(supervisor, callback);
        if (events[0].revents && !rc_supervisor_receive(supervisor->channel, m))
            return stand_in(supervisor, err);
        if (events[0].revents && (m->about == wanted || m->about == RC_SUPERVISOR_KILLED))
            return m->status == RC_OK ? RC_OK : RC_FAIL(err, m->status, "%s", m->err.message);
    } while (omp_get_wtime() < deadline);
    return RC_TIMEOUT;
}

rc_status rc_supervisor_start(rc_supervisor *supervisor, const char *folder, int64_t ranks,
                              rc_error *err) {
    rc_supervisor_message m = {
        .about = RC_SUPERVISOR_START, .ranks = ranks, .folder = rc_path_of("%s", folder)};
    rc_supervisor_send(supervisor->channel, &m);
    RC_TRY(await(supervisor, RC_SUPERVISOR_START, INFINITY, NULL, &m, err));
    supervisor->runner = m.runner;
    return RC_OK;
}

rc_status rc_supervisor_wait(const rc_supervisor *supervisor, double seconds,
                             const rc_output_callback *callback, int *status, rc_error *err) {
    rc_supervisor_message m;
    RC_TRY(await(supervisor, RC_SUPERVISOR_EXITED, seconds, callback, &m, err));
    *status = m.wait_status;
    return RC_OK;
}

rc_status rc_supervisor_stop(rc_supervisor *supervisor, const rc_output_callback *callback,
                             rc_error *err) {
    rc_supervisor_message m = {.about = RC_SUPERVISOR_STOP};
    rc_supervisor_send(supervisor->channel, &m);
    rc_status status = await(supervisor, RC_SUPERVISOR_STOP, INFINITY, callback, &m, err);
    supervisor->runner = 0;
    return status;
}

void rc_supervisor_dismiss(rc_supervisor *supervisor) {
    if (supervisor->process <= 0)
        return;
    /* Not close, so that a handler may come in here and do all this again. */
    shutdown(supervisor->channel, SHUT_WR);
    rc_supervisor_await_end(supervisor->channel);
    while (waitpid(supervisor->process, NULL, 0) < 0 && errno == EINTR)
        continue;
    supervisor->process = 0;
    close(supervisor->channel);
    close(supervisor->output);
}

void rc_supervisor_free(rc_supervisor *supervisor) {
    rc_supervisor_dismiss(supervisor);
    if (*supervisor->scratch.text)
        rc_path_remove(supervisor->scratch.text);
    *supervisor->scratch.text = '\0';
}
