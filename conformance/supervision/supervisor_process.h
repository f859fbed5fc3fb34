/* The supervisor's own side: its two processes, and the messages that it trades with its creator.
 */
#ifndef RC_SUPERVISION_SUPERVISOR_PROCESS_H
#define RC_SUPERVISION_SUPERVISOR_PROCESS_H

#include "conformance/io/paths.h"

#include <sys/types.h>

/* The supervisor answers a START or a STOP with the same, and sends the others unasked. After
 * KILLED, no runner is left and it answers nothing. */
typedef enum {
    RC_SUPERVISOR_START,
    RC_SUPERVISOR_STOP,
    RC_SUPERVISOR_EXITED,
    RC_SUPERVISOR_KILLED
} rc_topic;

#define RC_SUPERVISOR_WAS_KILLED "the process that watches the runner was killed"

typedef struct {
    rc_topic about;
    int64_t ranks;
    rc_path folder;
    pid_t runner;
    int wait_status;
    rc_status status;
    rc_error err;
} rc_supervisor_message;

void rc_supervisor_send(int channel, const rc_supervisor_message *message);

/* False once the other side has gone. */
bool rc_supervisor_receive(int channel, rc_supervisor_message *message);

/* Drops all messages until then. Safe in a signal handler. */
void rc_supervisor_await_end(int channel);

/* The life of a process that was just forked, with all signals blocked. It lasts until its creator
 * shuts the channel or dies, and then removes `scratch`, unless that is "". */
_Noreturn void rc_supervise(char *const *command, int channel, int output, const char *scratch);

#endif
