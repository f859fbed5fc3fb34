#include "tools/cli/supervision.h"

#include "conformance/protocol/verify.h"
#include "reference/base/integer.h"
#include "tools/cli/terminal.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static const double default_timeout = 300;

/* Global for the signal handler's sake. */
static rc_supervisor supervisor;

/* Waits for the clean-up, and then dies of the signal, as whoever sent it expects. */
static void on_interrupt(int number) {
    /* The main thread must stop, or it would write into the folder that is being removed. */
    if (gettid() != getpid()) {
        tgkill(getpid(), getpid(), number);
        return;
    }
    rc_supervisor_dismiss(&supervisor);
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_interrupts(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART}, before;
    sigfillset(&action.sa_mask);
    /* One that is ignored, as under nohup, stays so. */
    for (int i = 0; i < RC_COUNT(signals); i++)
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
}

void cli_print_giving_up(char *const *command) {
    while (*command && !strstr(*command, "{dir}"))
        command++;
    printf("\nstopped: " RC_GAVE_UP ", so any further cases were skipped.\n%s\n",
           *command ? "If it works on other cases, have it refuse these."
                    : "Its command has no {dir}, which is how it learns where the runs are.");
}

rc_status cli_supervision_begin(const cli_options *options, rc_runner *runner, rc_error *err) {
    *runner = (rc_runner){.supervisor = &supervisor};
    runner->timeout = options->timeout < 0 ? default_timeout : options->timeout;
    runner->startup_timeout =
        options->startup_timeout < 0 ? runner->timeout : options->startup_timeout;
    runner->exit_timeout = options->exit_timeout < 0 ? 0 : options->exit_timeout;
    catch_interrupts();
    return rc_supervisor_create(options->runner, !options->keep, &supervisor, err);
}

void cli_supervision_end(void) {
    rc_supervisor_free(&supervisor);
    cli_progress_clear();
}
