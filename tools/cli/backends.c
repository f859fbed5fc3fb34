#include "tools/cli/backends.h"

#include "reference/base/integer.h"
#include "reference/cpu/backend.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const rc_backend *backend;
    const rc_backend *families; /* NULL if it has none */
} choice;

static const choice cpu = {&rc_backend_cpu, NULL}, gpu = {&rc_backend_cuda, rc_families_cuda},
                    model = {&rc_backend_cuda_model, rc_families_cuda_model};

bool cli_backend_is_auto(const char *name) {
    return !name || strcmp(name, "auto") == 0;
}

static const char *family_in(const char *name) {
    const char *slash = strchr(name, '/');
    return slash ? slash + 1 : NULL;
}

/* NULL if there is no such backend. */
static const choice *choice_named(const char *name) {
    const choice *choices[] = {&cpu, &gpu, &model};
    size_t length = strcspn(name, "/");
    for (int i = 0; i < RC_COUNT(choices); i++) {
        const char *known = choices[i]->backend->name;
        if (strlen(known) == length && strncmp(name, known, length) == 0)
            return choices[i];
    }
    return NULL;
}

static rc_status find_family(const choice *chosen, const char *kernel, const rc_backend **backend,
                             rc_error *err) {
    if (!chosen->families)
        return RC_FAIL(err, RC_INVALID, "--kernel needs --backend cuda or cuda-model");
    char known[64] = "";
    for (int f = 0; f < RC_FAMILIES; f++) {
        *backend = &chosen->families[f];
        const char *family = family_in((*backend)->name);
        if (strcmp(kernel, family) == 0)
            return RC_OK;
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", f > 0 ? ", " : "", family);
    }
    return RC_FAIL(err, RC_INVALID, "--kernel: \"%s\" is not one of %s", kernel, known);
}

static rc_status choose_automatically(const rc_backend **backend, rc_error *err) {
    /* The model shares the GPU's settings, and fails only if they are bad. */
    RC_TRY(rc_backend_cuda_model.check_available(err));
    bool has_gpu = rc_backend_cuda.check_available(err) == RC_OK;
    *backend = has_gpu ? &rc_backend_cuda : &rc_backend_cpu;
    printf("backend: %s (%s)\n", (*backend)->name, has_gpu ? "a GPU was found" : err->message);
    return RC_OK;
}

rc_status cli_backend_choose(const char *name, const char *kernel, const char *others,
                             const rc_backend **backend, rc_error *err) {
    if (cli_backend_is_auto(name) && !kernel)
        return choose_automatically(backend, err);
    name = cli_backend_is_auto(name) ? rc_backend_cuda.name : name;
    const choice *chosen = choice_named(name);
    if (!chosen)
        return RC_FAIL(err, RC_INVALID,
                       "--backend: \"%s\" is not one of %sauto, cpu, cuda, cuda-model", name,
                       others);
    *backend = chosen->backend;
    kernel = kernel ? kernel : family_in(name);
    if (kernel)
        RC_TRY(find_family(chosen, kernel, backend, err));
    if ((*backend)->check_available(err) != RC_OK)
        return RC_FAIL(err, RC_UNAVAILABLE, "backend %s is not available: %s", (*backend)->name,
                       err->message);
    printf("backend: %s\n", (*backend)->name);
    return RC_OK;
}

bool cli_backend_is_gpu(const rc_backend *backend) {
    return choice_named(backend->name) == &gpu;
}

cli_backends cli_backends_to_check(const rc_backend *backend) {
    cli_backends checked = {0};
    rc_error lacking;
    for (int f = 0; backend == gpu.backend && f < RC_FAMILIES; f++)
        if (gpu.families[f].check_available(&lacking) == RC_OK)
            checked.each[checked.count++] = &gpu.families[f];
    return checked.count > 0 ? checked : (cli_backends){1, {backend}};
}
