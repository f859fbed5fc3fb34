#include "conformance/supervision/supervisor_process.h"

#include "conformance/supervision/descendants.h"
#include "conformance/supervision/launch.h"
#include "reference/base/integer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void rc_supervisor_send(int channel, const rc_supervisor_message *message) {
    send(channel, message, sizeof *message, MSG_NOSIGNAL);
}

bool rc_supervisor_receive(int channel, rc_supervisor_message *message) {
    return recv(channel, message, sizeof *message, 0) == sizeof *message;
}

void rc_supervisor_await_end(int channel) {
    char ignored;
    for (ssize_t length; (length = recv(channel, &ignored, 1, 0)) != 0;)
        if (length < 0 && errno != EINTR)
            return;
}

static void reap(int child_signals, pid_t runner, int channel) {
    struct signalfd_siginfo ignored;
    (void)!read(child_signals, &ignored, sizeof ignored);
    rc_supervisor_message m = {.about = RC_SUPERVISOR_EXITED};
    for (pid_t child; (child = waitpid(-1, &m.wait_status, WNOHANG)) > 0;)
        if (child == runner)
            rc_supervisor_send(channel, &m);
}

/* Until the channel closes, or the lifeline does. */
static void take_orders(char *const *command, int channel, int output, int child_signals,
                        int lifeline) {
    struct pollfd events[] = {
        {channel, POLLIN, 0}, {child_signals, POLLIN, 0}, {lifeline, POLLIN, 0}};
    pid_t runner = 0;
    for (rc_supervisor_message m; poll(events, RC_COUNT(events), -1) >= 0 || errno == EINTR;) {
        if (events[2].revents)
            return;
        if (events[1].revents)
            reap(child_signals, runner, channel);
        if (!events[0].revents)
            continue;
        if (!rc_supervisor_receive(channel, &m))
            return;
        if (m.about == RC_SUPERVISOR_START)
            m.status = rc_launch(command, m.folder.text, m.ranks, output, &runner, &m.err);
        else if (!rc_descendants_end())
            m.status = RC_FAIL(&m.err, RC_FAILED, "some of the runner's processes survive SIGKILL");
        m.runner = runner;
        rc_supervisor_send(channel, &m);
    }
}

/* Out of reach of a signal to its parent's whole group. */
static void stand_apart(void) {
    setsid();
    signal(SIGCHLD, SIG_DFL);
    rc_descendants_adopt();
}

/* The inner process does the work, and the outer one adopts its runner if it is killed. Whichever
 * outlives the other cleans up. */
void rc_supervise(char *const *command, int channel, int output, const char *scratch) {
    stand_apart();
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    int lifeline[2], child_signals = signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK);
    pid_t inner = child_signals >= 0 && pipe2(lifeline, O_CLOEXEC) == 0 ? fork() : -1;
    rc_supervisor_message last = {
        .about = RC_SUPERVISOR_KILLED, .status = RC_FAILED, .err = {RC_SUPERVISOR_WAS_KILLED}};
    if (inner < 0) {
        last.status =
            RC_FAIL(&last.err, RC_UNAVAILABLE, "cannot start a process: %s", strerror(errno));
    } else if (inner > 0) {
        while (waitpid(inner, NULL, 0) < 0 && errno == EINTR)
            continue;
    } else {
        close(lifeline[1]);
        stand_apart();
        /* So that `killall -9 ringcheck` leaves one. */
        prctl(PR_SET_NAME, "runner-keeper");
        take_orders(command, channel, output, child_signals, lifeline[0]);
    }
    rc_descendants_end();
    /* The creator may be judging, and files that vanished would read as failures. */
    rc_supervisor_send(channel, &last);
    rc_supervisor_await_end(channel);
    if (*scratch)
        rc_path_remove(scratch);
    _exit(0);
}
