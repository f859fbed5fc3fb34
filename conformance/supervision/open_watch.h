/* Notices when a runner opens its folder. One that dies having written nothing has either got to
 * its first run, or has not started at all; and it must list the folder to find that run. */
#ifndef RC_SUPERVISION_OPEN_WATCH_H
#define RC_SUPERVISION_OPEN_WATCH_H

#include <stdbool.h>

typedef struct {
    int events;
    bool rang;
} rc_doorbell;

/* It never rings for a process on another machine, or if the system has no watch to spare. */
rc_doorbell rc_doorbell_create(const char *folder);

/* Call it often, since the system keeps only some thousands of events. */
bool rc_doorbell_has_rung(rc_doorbell *bell);

void rc_doorbell_free(rc_doorbell *bell);

#endif
