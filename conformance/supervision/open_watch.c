#include "conformance/supervision/open_watch.h"

#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

rc_doorbell rc_doorbell_create(const char *folder) {
    const rc_doorbell bell = {inotify_init1(IN_NONBLOCK | IN_CLOEXEC), false};
    inotify_add_watch(bell.events, folder, IN_OPEN);
    return bell;
}

bool rc_doorbell_has_rung(rc_doorbell *bell) {
    char bytes[1 << 12];
    struct inotify_event event;
    for (ssize_t length; !bell->rang && (length = read(bell->events, bytes, sizeof bytes)) > 0;)
        for (size_t at = 0; at < (size_t)length; at += sizeof event + event.len) {
            memcpy(&event, bytes + at, sizeof event);
            /* An event with a name is of a run's folder, which ringcheck opens itself. */
            bell->rang |= event.mask & IN_OPEN && event.len == 0;
        }
    return bell->rang;
}

void rc_doorbell_free(rc_doorbell *bell) {
    if (bell->events >= 0)
        close(bell->events);
    bell->events = -1;
}
