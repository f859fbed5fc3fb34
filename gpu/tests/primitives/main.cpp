/* gpu-primitives BACKEND: exits 0 if every primitive gives its known answers, 1 if one does not,
 * and 2 if the backend is not available. */
#include "gpu/contract.h"
#include "gpu/model/runtime.h"
#include "gpu/tests/primitives/answers.h"

#include <cstdio>
#include <cstring>

static int check_model() {
    int failures = 0;
    for (int seed = 0; seed < rc_model::CHIP_KINDS; seed++) {
        rc_model::cudaDeviceProp gpu;
        rc_model::power_on(seed);
        rc_model::cudaGetDeviceProperties(&gpu, 0);
        printf("%s\n", gpu.name);
        failures += rc_model::check_primitives();
    }
    return failures > 0;
}

static int check_hardware() {
    rc_error err;
    if (rc_backend_cuda.check_available(&err) != RC_OK) {
        fprintf(stderr, "cuda is not available: %s\n", err.message);
        return 2;
    }
#ifdef RC_HAS_CUDA
    return rc_cuda::check_primitives() > 0;
#else
    return 2;
#endif
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], rc_backend_cuda.name) == 0)
        return check_hardware();
    if (argc == 2 && strcmp(argv[1], rc_backend_cuda_model.name) == 0)
        return check_model();
    fprintf(stderr, "usage: gpu-primitives cuda|cuda-model\n");
    return 2;
}
