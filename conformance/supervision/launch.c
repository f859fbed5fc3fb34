#include "conformance/supervision/launch.h"

#include "reference/base/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PLACEHOLDERS = 3 };

static const char *const placeholders[PLACEHOLDERS] = {"{dir}", "{ranks}", "{port}"};

/* The system picks one. Nothing listens on it, and it is free again at once. */
static rc_status find_port(int *port, rc_error *err) {
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t size = sizeof address;
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    bool found = probe >= 0 && bind(probe, (struct sockaddr *)&address, size) == 0 &&
                 getsockname(probe, (struct sockaddr *)&address, &size) == 0;
    if (!found)
        rc_error_set(err, "cannot find a free port: %s", strerror(errno));
    close(probe);
    *port = ntohs(address.sin_port);
    return found ? RC_OK : RC_UNAVAILABLE;
}

/* Returns the length, and writes the word too unless `to` is NULL. */
static size_t substitute(const char *word, const char *const *values, char *to) {
    size_t length = 0;
    while (*word) {
        int i = 0;
        while (i < PLACEHOLDERS && strncmp(word, placeholders[i], strlen(placeholders[i])) != 0)
            i++;
        size_t added = i < PLACEHOLDERS ? strlen(values[i]) : 1;
        if (to)
            memcpy(to + length, i < PLACEHOLDERS ? values[i] : word, added);
        length += added;
        word += i < PLACEHOLDERS ? strlen(placeholders[i]) : 1;
    }
    return length;
}

static rc_status spawn(char *const *words, int output, pid_t *process, rc_error *err) {
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&streams, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&streams, output, STDERR_FILENO);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t settings;
    posix_spawnattr_init(&settings);
    posix_spawnattr_setsigmask(&settings, &none);
    posix_spawnattr_setsigdefault(&settings, &all);
    /* A group of its own, so that a script's `kill 0` ends the runner and nothing else. */
    posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                            POSIX_SPAWN_SETPGROUP);
    int problem = posix_spawnp(process, words[0], &streams, &settings, words, environ);
    posix_spawnattr_destroy(&settings);
    posix_spawn_file_actions_destroy(&streams);
    return problem == 0
               ? RC_OK
               : RC_FAIL(err, RC_INVALID, "cannot start %.800s: %s", words[0], strerror(problem));
}

rc_status rc_launch(char *const *command, const char *folder, int64_t ranks, int output,
                    pid_t *process, rc_error *err) {
    int port, count = 1;
    RC_TRY(find_port(&port, err));
    char ranks_text[24], port_text[24];
    snprintf(ranks_text, sizeof ranks_text, "%" PRId64, ranks);
    snprintf(port_text, sizeof port_text, "%d", port);
    const char *const values[PLACEHOLDERS] = {folder, ranks_text, port_text};

    while (command[count])
        count++;
    rc_pool pool = {0};
    char **words = rc_pool_zeros(&pool, count + 1, sizeof *words);
    for (int i = 0; words && i < count; i++) {
        words[i] = rc_pool_zeros(&pool, (int64_t)substitute(command[i], values, NULL) + 1, 1);
        substitute(command[i], values, words[i]);
    }
    rc_status status =
        !words || pool.exhausted ? RC_OUT_OF_MEMORY(err) : spawn(words, output, process, err);
    rc_pool_free(&pool);
    return status;
}
