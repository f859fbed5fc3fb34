/* What each report's symptoms are written with. */
#ifndef RC_REPLAY_REPLAY_H
#define RC_REPLAY_REPLAY_H

#include "conformance/faults/seams.h"

#include <stdio.h>

typedef struct {
    FILE *account;
    rc_pool *pool;
    rc_trials trials;
    rc_plan plan; /* the right one, for the case that the fault is planted in */
    int mismatches;
} rc_replay;

/* Starts a line of the account; further text may follow on the story. */
__attribute__((format(printf, 2, 3))) void rc_replay_say(rc_replay *replay, const char *format,
                                                         ...);

/* Continues the line with numbers. */
void rc_replay_numbers(rc_replay *replay, const char *separator, const int64_t *numbers,
                       int64_t count);

/* Continues the line with each rank's number of rows. */
void rc_replay_rows(rc_replay *replay, const rc_layout *layout);

/* Notes a mismatch unless the claim just made holds. */
void rc_replay_expect(rc_replay *replay, bool holds);

/* Shows a verdict, and expects `wanted`. */
void rc_replay_verdict(rc_replay *replay, const rc_result *result, rc_verdict wanted);

/* Runs `run` as the implementation on the CPU, shows the judge's verdict, and expects `wanted`. A
 * NULL `run` is the ring itself. */
void rc_replay_judge(rc_replay *replay, const rc_case *c, rc_fault *run, const void *context,
                     rc_verdict wanted);

/* Shows the symptoms of a fault that has no script. `label` names the case. */
void rc_replay_known(rc_replay *replay, const char *kind, const char *label);

/* The scripts. */
rc_status rc_replay_zigzag(rc_replay *replay, rc_error *err);
rc_status rc_replay_lse(rc_replay *replay, rc_error *err);
rc_status rc_replay_split(rc_replay *replay, rc_error *err);
rc_status rc_replay_shifted_groups(rc_replay *replay, rc_error *err);

#endif
