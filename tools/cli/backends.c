#include "tools/cli/backends.h"

#include "gpu/backends.h"
#include "reference/cpu/backend.h"
#include "reference/integer.h"

#include <stdio.h>
#include <string.h>

static const rc_backend *const backends[] = {&rc_backend_cpu, &rc_backend_cuda,
                                             &rc_backend_cuda_model};

bool cli_backend_is_auto(const char *name) {
    return !name || strcmp(name, "auto") == 0;
}

rc_status cli_backend_choose(const char *name, const char *others, const rc_backend **backend,
                             rc_error *err) {
    if (cli_backend_is_auto(name)) {
        /* The model shares the GPU's settings, and fails only if they are bad. */
        RC_TRY(rc_backend_cuda_model.probe(err));
        bool has_gpu = rc_backend_cuda.probe(err) == RC_OK;
        *backend = has_gpu ? &rc_backend_cuda : &rc_backend_cpu;
        printf("backend: %s (%s)\n", (*backend)->name, has_gpu ? "a GPU was found" : err->message);
        return RC_OK;
    }
    for (int i = 0; i < RC_COUNT(backends); i++) {
        *backend = backends[i];
        if (strcmp(name, backends[i]->name) != 0)
            continue;
        if (backends[i]->probe(err) != RC_OK)
            return RC_FAIL(err, RC_UNAVAILABLE, "backend %s is not available: %s", name,
                           err->message);
        printf("backend: %s\n", name);
        return RC_OK;
    }
    return RC_FAIL(err, RC_INVALID, "--backend: \"%s\" is not one of %sauto, cpu, cuda, cuda-model",
                   name, others);
}
