#include "conformance/protocol/keeper.h"

#include "conformance/protocol/descendants.h"
#include "conformance/protocol/launch.h"
#include "reference/integer.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <omp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The keeper answers a START or a STOP with the same, and sends EXITED unasked. */
typedef enum { START, STOP, EXITED } subject;

typedef struct {
    subject about;
    int64_t ranks;
    rc_path folder;
    int wait_status;
    rc_status status;
    rc_error err;
} message;

static void send_message(int channel, const message *m) {
    send(channel, m, sizeof *m, MSG_NOSIGNAL);
}

static bool receive_message(int channel, message *m) {
    return recv(channel, m, sizeof *m, 0) == sizeof *m;
}

static void reap(int child_signals, pid_t runner, int channel) {
    struct signalfd_siginfo ignored;
    (void)!read(child_signals, &ignored, sizeof ignored);
    message m = {.about = EXITED};
    for (pid_t child; (child = waitpid(-1, &m.wait_status, WNOHANG)) > 0;)
        if (child == runner)
            send_message(channel, &m);
}

/* The keeper's life, with all signals blocked, until the channel closes. */
static void keep(char *const *command, int channel, int output, int child_signals) {
    /* Out of reach of a signal to its creator's whole group. */
    setsid();
    signal(SIGCHLD, SIG_DFL);
    rc_descendants_adopt();
    struct pollfd events[] = {{channel, POLLIN, 0}, {child_signals, POLLIN, 0}};
    pid_t runner = 0;
    for (message m; poll(events, RC_COUNT(events), -1) >= 0 || errno == EINTR;) {
        if (events[1].revents)
            reap(child_signals, runner, channel);
        if (!events[0].revents)
            continue;
        if (!receive_message(channel, &m))
            break;
        if (m.about == START)
            m.status = rc_launch(command, m.folder.text, m.ranks, output, &runner, &m.err);
        else if (!rc_descendants_end())
            m.status = RC_FAIL(&m.err, RC_FAILED, "some of the runner's processes survive SIGKILL");
        send_message(channel, &m);
    }
    rc_descendants_end();
}

static rc_status make_scratch(rc_path *scratch, rc_error *err) {
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    *scratch = rc_path_of("%s/ringcheck-XXXXXX", parent);
    return mkdtemp(scratch->text) ? RC_OK : rc_path_failure("create a folder in", parent, err);
}

static rc_status fork_keeper(char *const *command, rc_keeper *keeper, rc_error *err) {
    int channel[2] = {-1, -1}, output[2] = {-1, -1};
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    int child_signals = signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK);
    bool ready = child_signals >= 0 && pipe2(output, O_CLOEXEC) == 0 &&
                 socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) == 0;
    pid_t process = ready ? fork() : -1;
    if (process < 0)
        rc_error_set(err, "cannot start a process: %s", strerror(errno));
    if (process <= 0) {
        close(channel[0]);
        close(output[0]);
    }
    if (process == 0)
        keep(command, channel[1], output[1], child_signals);
    if (process <= 0 && *keeper->scratch.text)
        rc_path_remove(keeper->scratch.text);
    if (process == 0)
        _exit(0);
    close(channel[1]);
    close(output[1]);
    close(child_signals);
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

/* Waits for a message about `wanted`. Without a sink, output stays in the pipe. */
static rc_status await(const rc_keeper *keeper, subject wanted, double seconds, const rc_sink *sink,
                       message *m, rc_error *err) {
    const double longest_sleep = 1000;
    double deadline = omp_get_wtime() + seconds;
    do {
        struct pollfd events[] = {{keeper->channel, POLLIN, 0}, {keeper->output, POLLIN, 0}};
        double left = fmin(fmax(deadline - omp_get_wtime(), 0), longest_sleep);
        poll(events, sink ? 2 : 1, (int)ceil(1000 * left));
        if (sink)
            drain(keeper, sink);
        if (events[0].revents && !receive_message(keeper->channel, m))
            return RC_FAIL(err, RC_FAILED, "the process that watches the runner was killed");
        if (events[0].revents && m->about == wanted)
            return m->status == RC_OK ? RC_OK : RC_FAIL(err, m->status, "%s", m->err.message);
    } while (omp_get_wtime() < deadline);
    return RC_TIMEOUT;
}

rc_status rc_keeper_start(const rc_keeper *keeper, const char *folder, int64_t ranks,
                          rc_error *err) {
    message m = {.about = START, .ranks = ranks, .folder = rc_path_of("%s", folder)};
    send_message(keeper->channel, &m);
    return await(keeper, START, INFINITY, NULL, &m, err);
}

rc_status rc_keeper_wait(const rc_keeper *keeper, double seconds, const rc_sink *sink, int *status,
                         rc_error *err) {
    message m;
    RC_TRY(await(keeper, EXITED, seconds, sink, &m, err));
    *status = m.wait_status;
    return RC_OK;
}

rc_status rc_keeper_stop(const rc_keeper *keeper, const rc_sink *sink, rc_error *err) {
    message m = {.about = STOP};
    send_message(keeper->channel, &m);
    return await(keeper, STOP, INFINITY, sink, &m, err);
}

void rc_keeper_dismiss(rc_keeper *keeper) {
    if (keeper->process <= 0)
        return;
    /* Not close, so that a handler may come in here and do all this again. */
    shutdown(keeper->channel, SHUT_RDWR);
    while (waitpid(keeper->process, NULL, 0) < 0 && errno == EINTR)
        continue;
    keeper->process = 0;
    close(keeper->channel);
    close(keeper->output);
}
