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

static rc_status fork_keeper(char *const *command, rc_keeper *keeper, rc_error *err) {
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
        rc_keep(command, channel[1], output[1], keeper->scratch.text);
    if (process < 0)
        rc_keeper_free(keeper);
    close(channel[1]);
    close(output[1]);
    keeper->process = process;
    keeper->channel = channel[0];
    keeper->output = output[0];
    return process > 0 ? RC_OK : RC_UNAVAILABLE;
}

rc_status rc_keeper_create(char *const *command, bool with_scratch, rc_keeper *keeper,
                           rc_error *err) {
    /* No signal may come between the making of the folder and that of its remover. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    rc_status status = with_scratch ? make_scratch(&keeper->scratch, err) : RC_OK;
    if (status == RC_OK)
        status = fork_keeper(command, keeper, err);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

/* Only what the pipe holds now, so that a flood cannot hold up a deadline. */
static void drain(const rc_keeper *keeper, const rc_sink *sink) {
    char bytes[1 << 16];
    int waiting = 0;
    ioctl(keeper->output, FIONREAD, &waiting);
    for (ssize_t length = 1; waiting > 0 && length > 0; waiting -= (int)length) {
        length = read(keeper->output, bytes, rc_min(waiting, sizeof bytes));
        if (length > 0)
            sink->take(sink->context, bytes, length);
    }
}

/* Both of the keeper's processes were killed. A launcher passes this on to its workers. */
static rc_status stand_in(const rc_keeper *keeper, rc_error *err) {
    if (keeper->runner > 0)
        kill(-keeper->runner, SIGTERM);
    return RC_FAIL(err, RC_FAILED, RC_KEEPER_WAS_KILLED);
}

/* Waits for a message about `wanted`. Without a sink, output stays in the pipe. */
static rc_status await(const rc_keeper *keeper, rc_topic wanted, double seconds,
                       const rc_sink *sink, rc_message *m, rc_error *err) {
    const double longest_sleep = 1000;
    double deadline = omp_get_wtime() + seconds;
    do {
        struct pollfd events[] = {{keeper->channel, POLLIN, 0}, {keeper->output, POLLIN, 0}};
        double left = fmin(fmax(deadline - omp_get_wtime(), 0), longest_sleep);
        poll(events, sink ? 2 : 1, (int)ceil(1000 * left));
        if (sink)
            drain(keeper, sink);
        if (events[0].revents && !rc_message_receive(keeper->channel, m))
            return stand_in(keeper, err);
        if (events[0].revents && (m->about == wanted || m->about == RC_KEEPER_KILLED))
            return m->status == RC_OK ? RC_OK : RC_FAIL(err, m->status, "%s", m->err.message);
    } while (omp_get_wtime() < deadline);
    return RC_TIMEOUT;
}

rc_status rc_keeper_start(rc_keeper *keeper, const char *folder, int64_t ranks, rc_error *err) {
    rc_message m = {.about = RC_KEEPER_START, .ranks = ranks, .folder = rc_path_of("%s", folder)};
    rc_message_send(keeper->channel, &m);
    RC_TRY(await(keeper, RC_KEEPER_START, INFINITY, NULL, &m, err));
    keeper->runner = m.runner;
    return RC_OK;
}

rc_status rc_keeper_wait(const rc_keeper *keeper, double seconds, const rc_sink *sink, int *status,
                         rc_error *err) {
    rc_message m;
    RC_TRY(await(keeper, RC_KEEPER_EXITED, seconds, sink, &m, err));
    *status = m.wait_status;
    return RC_OK;
}

rc_status rc_keeper_stop(rc_keeper *keeper, const rc_sink *sink, rc_error *err) {
    rc_message m = {.about = RC_KEEPER_STOP};
    rc_message_send(keeper->channel, &m);
    rc_status status = await(keeper, RC_KEEPER_STOP, INFINITY, sink, &m, err);
    keeper->runner = 0;
    return status;
}

void rc_keeper_dismiss(rc_keeper *keeper) {
    if (keeper->process <= 0)
        return;
    /* Not close, so that a handler may come in here and do all this again. */
    shutdown(keeper->channel, SHUT_WR);
    rc_message_await_end(keeper->channel);
    while (waitpid(keeper->process, NULL, 0) < 0 && errno == EINTR)
        continue;
    keeper->process = 0;
    close(keeper->channel);
    close(keeper->output);
}

void rc_keeper_free(rc_keeper *keeper) {
    rc_keeper_dismiss(keeper);
    if (*keeper->scratch.text)
        rc_path_remove(keeper->scratch.text);
    *keeper->scratch.text = '\0';
}
