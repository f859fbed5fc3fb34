/* The ring on GPUs, and the same source on a strict CPU model of them. All four objects exist in
 * every build; where one cannot work, its functions say why. */
#ifndef RC_GPU_BACKENDS_H
#define RC_GPU_BACKENDS_H

#include "reference/engine/backend.h"
#include "reference/engine/plan.h"

/* A GPU per rank and NCCL where there are enough GPUs; else all ranks share one. */
extern const rc_backend rc_backend_cuda, rc_backend_cuda_model;

/* Those two run the GPU's fastest family of kernels that takes the case. These run one family each,
 * and are named like "cuda/mma". Each is unavailable if the GPU lacks the family. */
typedef enum {
    RC_MMA,           /* for sm_80 and later */
    RC_HOPPER,        /* for sm_90 */
    RC_DETERMINISTIC, /* likewise, with a slower backward whose every bit repeats */
    RC_FAMILIES
} rc_family;
extern const rc_backend rc_families_cuda[RC_FAMILIES], rc_families_cuda_model[RC_FAMILIES];

/* For people: this build's CUDA runtime and the driver's version; and the NCCL that loads. Each may
 * say why there is none. */
void rc_gpu_describe_cuda(rc_error *text);
void rc_gpu_describe_nccl(rc_error *text);

/* Names a ring whose ranks live in separate processes. Plain bytes, to be passed to each. */
typedef struct {
    char bytes[128];
} rc_ring_id;

/* What a program that embeds one rank lends it, on the current GPU. */
typedef struct {
    void *comm; /* NULL for a ring of one */
    void *stream, *workspace;
    size_t workspace_bytes;
} rc_loan;

/* How such ranks find each other. On the model they are threads of one process. */
typedef struct {
    /* The GPUs that this process can see. */
    rc_status (*count_gpus)(int32_t *gpus, rc_error *err);

    /* The calling process must live until all ranks have joined. */
    rc_status (*make_id)(rc_ring_id *id, rc_error *err);

    /* A cluster whose one local rank is `rank`, on GPU `rank` modulo their count. Waits for the
     * other ranks, up to the deadline. On failure *cluster is NULL. */
    rc_status (*join)(const rc_ring_id *id, int32_t ranks, int32_t rank, rc_cluster **cluster,
                      rc_error *err);

    /* The same for ranks that have met already. It allocates nothing on the GPU, and never changes
     * which one is current. */
    rc_status (*borrow)(const rc_case *c, const rc_loan *loan, rc_cluster **cluster, rc_error *err);

    /* The workspace that this rank needs for that. */
    rc_status (*measure)(const rc_plan *plan, int32_t rank, size_t *bytes, rc_error *err);
} rc_rendezvous;

extern const rc_rendezvous rc_rendezvous_cuda, rc_rendezvous_cuda_model;

#endif
