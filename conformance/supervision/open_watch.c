#include "conformance/supervision/open_watch.h"

#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

rc_open_watch rc_open_watch_create(const char *folder) {
    const rc_open_watch watch = {inotify_init1(IN_NONBLOCK | IN_CLOEXEC), false};
    inotify_add_watch(watch.events, folder, IN_OPEN);
    return watch;
}

bool rc_open_watch_fired(rc_open_watch *watch) {
    char bytes[1 << 12];
    struct inotify_event event;
    for (ssize_t length; !watch->fired && (length = read(watch->events, bytes, sizeof bytes)) > 0;)
        for (size_t at = 0; at < (size_t)length; at += sizeof event + event.len) {
            memcpy(&event, bytes + at, sizeof event);
            /* An event with a name is of a run's folder, which ringcheck opens itself. */
            watch->fired |= event.mask & IN_OPEN && event.len == 0;
        }
    return watch->fired;
}

void rc_open_watch_free(rc_open_watch *watch) {
    if (watch->events >= 0)
        close(watch->events);
    watch->events = -1;
}
