/* The --backend and --kernel flags. */
#ifndef RC_CLI_BACKENDS_H
#define RC_CLI_BACKENDS_H

#include "gpu/backends.h"

/* Whether the flag, which may be NULL, leaves the choice to us. */
bool cli_backend_is_auto(const char *name);

/* Finds an available backend and prints which. `kernel` may be NULL, and "cuda/mma" is short for
 * both flags. `others` lists further names that the command takes, for the message. */
rc_status cli_backend_choose(const char *name, const char *kernel, const char *others,
                             const rc_backend **backend, rc_error *err);

/* Whether it runs on real GPUs. */
bool cli_backend_is_gpu(const rc_backend *backend);

typedef struct {
    int count;
    const rc_backend *each[RC_FAMILIES];
} cli_backends;

/* For cuda with no family named, each family that the GPU runs. Else the backend itself. */
cli_backends cli_backends_to_check(const rc_backend *backend);

#endif
