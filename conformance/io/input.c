#include "conformance/io/input.h"

#include "reference/base/integer.h"
#include "reference/base/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WRITER_MILLISECONDS = 2000, FIRST_READ = 1 << 14 };

FILE *rc_input_open(const char *path) {
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return NULL;
    poll(&(struct pollfd){file, POLLIN, 0}, 1, WRITER_MILLISECONDS);
    fcntl(file, F_SETFL, 0);
    FILE *stream = fdopen(file, "r");
    if (!stream)
        close(file);
    return stream;
}

static rc_status read_stream(FILE *stream, size_t most, char **bytes, size_t *length,
                             rc_error *err) {
    for (size_t room = 0; *length == room && room < most;) {
        room = rc_min((int64_t)most, (int64_t)(2 * room + FIRST_READ));
        char *larger = realloc(*bytes, room);
        if (!larger)
            return RC_OUT_OF_MEMORY(err);
        *bytes = larger;
        *length += fread(larger + *length, 1, room - *length, stream);
    }
    return ferror(stream) ? RC_FAIL(err, RC_INVALID, "%s", strerror(errno)) : RC_OK;
}

rc_status rc_input_read(const char *path, size_t most, char **bytes, size_t *length,
                        rc_error *err) {
    *bytes = NULL;
    *length = 0;
    FILE *stream = rc_input_open(path);
    if (!stream)
        return RC_FAIL(err, RC_INVALID, "%s", strerror(errno));
    rc_status status = read_stream(stream, most, bytes, length, err);
    fclose(stream);
    return status;
}
