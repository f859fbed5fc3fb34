/* Notices when a runner opens its folder. One that dies having written nothing has either got to
 * its first run, or has not started at all; and it must list the folder to find that run. */
#ifndef RC_SUPERVISION_OPEN_WATCH_H
#define RC_SUPERVISION_OPEN_WATCH_H

#include <stdbool.h>

typedef struct {
    int events;
    bool fired;
} rc_open_watch;

/* It never fires for a process on another machine, or if the system has no watch to spare. */
rc_open_watch rc_open_watch_create(const char *folder);

/* Call it often, since the system keeps only some thousands of events. */
bool rc_open_watch_fired(rc_open_watch *watch);

void rc_open_watch_free(rc_open_watch *watch);

#endif
