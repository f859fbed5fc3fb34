/* ringcheck as a library: layouts, the fp64 reference, the judge, and the GPU ring.
 *
 * No function prints, exits or keeps a setting changed. One that fails returns its status and,
 * unless `error` is NULL, a message. Arguments are borrowed. Threads may share a case, but not a
 * ring. */
#ifndef RINGCHECK_H
#define RINGCHECK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum {
    RINGCHECK_OK,
    RINGCHECK_INVALID,     /* bad input */
    RINGCHECK_UNAVAILABLE, /* this machine or build cannot do it */
    RINGCHECK_FAILED,      /* the work went wrong while it ran */
    RINGCHECK_TIMEOUT
} ringcheck_status;

typedef struct {
    char message[1024];
} ringcheck_error;

/* Such as "0.1.0". */
const char *ringcheck_version(void);

/* Cases and layouts */

typedef struct ringcheck_case ringcheck_case;

/* From the text of a case file, such as {"lengths": [2999], "ranks": 4}. On failure *c is NULL. */
ringcheck_status ringcheck_case_create(const char *json, ringcheck_case **c,
                                       ringcheck_error *error);

/* Takes NULL. */
void ringcheck_case_free(ringcheck_case *c);

/* One rank's rows. The lists live as long as the case. */
typedef struct {
    int64_t rows, key_rows;
    const int64_t *token, *key_token; /* per row: its index in the packed stream; -1 for padding */
} ringcheck_shard;

ringcheck_status ringcheck_case_shard(const ringcheck_case *c, int rank, ringcheck_shard *shard,
                                      ringcheck_error *error);

/* Where each sequence starts among a rank's rows, padding included. Each list has room for `count`
 * numbers, one more than there are sequences, or is NULL. */
ringcheck_status ringcheck_case_cu_seqlens(const ringcheck_case *c, int rank, int64_t *of_queries,
                                           int64_t *of_keys, int64_t count, ringcheck_error *error);

/* For a case with top_k: each of a rank's rows' keys, as tokens in a seeded order and then -1s.
 * `indices` has room for `count` numbers, which is the rank's rows times top_k. */
ringcheck_status ringcheck_case_key_indices(const ringcheck_case *c, int rank, int32_t *indices,
                                            int64_t count, ringcheck_error *error);

/* Tensors */

typedef enum { RINGCHECK_BF16 = 1, RINGCHECK_FP16, RINGCHECK_FP32, RINGCHECK_FP64 } ringcheck_dtype;

/* All dense and of type `dtype`, but for lse, which is fp32 unless they are fp64.
 *   q, dq      [rows, heads, head_dim]       k, dk  [key_rows, kv_heads, head_dim]
 *   dout, out  [rows, heads, v_head_dim]     v, dv  [key_rows, kv_heads, v_head_dim]
 *   lse        [heads, rows] */
typedef struct {
    ringcheck_dtype dtype;
    int64_t rows, key_rows;
    const void *q, *k, *v, *dout;
    void *out, *lse, *dq, *dk, *dv;
    const double *sinks; /* [heads], always on the host; only if the case has sinks */
    double *dsinks;      /* likewise: these rows' share */
} ringcheck_tensors;

/* The reference */

/* Writes the results of `whole`, which is fp64 and has one row per token. If dout is NULL, it
 * writes only out and lse. */
ringcheck_status ringcheck_reference(const ringcheck_case *c, const ringcheck_tensors *whole,
                                     ringcheck_error *error);

/* The judge */

typedef enum {
    RINGCHECK_VERDICT_SKIPPED,
    RINGCHECK_VERDICT_PASS,
    RINGCHECK_VERDICT_REFUSED,
    RINGCHECK_VERDICT_FAIL,
    RINGCHECK_VERDICT_HANG,
    RINGCHECK_VERDICT_CRASH,
    RINGCHECK_VERDICT_INCONCLUSIVE /* nothing failed, but a gross fault would have passed too */
} ringcheck_verdict;

/* RINGCHECK_OK from the judge means only that there is a verdict. After an error it is SKIPPED. */
typedef struct {
    ringcheck_verdict verdict;
    double margin;      /* the largest error over bound of any row */
    char message[8192]; /* the diagnosis; for a pass, what it does not cover, if anything */
} ringcheck_result;

/* For `rules`, to be joined with |. */
enum {
    RINGCHECK_FORWARD_ONLY = 1, /* judge out and lse alone */
    RINGCHECK_FP32_SUMS = 2,    /* running sums between ring steps are fp32, not the input type */
    RINGCHECK_WIDE_SCORES = 4,  /* the scale is applied to fp32 scores, not to q or k */
    RINGCHECK_INPUT_SCORES = 8, /* scores are rounded to the input type by design */
    RINGCHECK_TF32_SCORES = 16  /* products are in TF32 by design */
};

/* Your attention. `shards` has each rank's inputs on the host, in the case's dtype, and room for
 * its results. Set lse to NULL if you have none. RINGCHECK_UNAVAILABLE refuses the case. */
typedef ringcheck_status (*ringcheck_attention)(void *context, ringcheck_tensors *shards, int ranks,
                                                ringcheck_error *why);

/* Calls `attention` once per run, on this thread, with the inputs that show one wrong pair. */
ringcheck_status ringcheck_verify(const ringcheck_case *c, unsigned rules,
                                  ringcheck_attention attention, void *context,
                                  ringcheck_result *result, ringcheck_error *error);

/* Judges results for inputs of your own, with one row per token. The case's dtype is the one that
 * they were computed in. lse may be NULL, and under RINGCHECK_FORWARD_ONLY so may dout and the
 * gradients. */
ringcheck_status ringcheck_compare(const ringcheck_case *c, unsigned rules,
                                   const ringcheck_tensors *whole, ringcheck_result *result,
                                   ringcheck_error *error);

/* The GPU ring. Every call needs the same GPU to be current. */

typedef struct ringcheck_ring ringcheck_ring;

typedef struct {
    void *comm;      /* an ncclComm_t with the case's ranks; may be NULL for one rank */
    void *stream;    /* a cudaStream_t */
    void *workspace; /* on the GPU, aligned to 256 bytes */
    size_t workspace_bytes;
} ringcheck_gpu;

ringcheck_status ringcheck_ring_workspace_bytes(const ringcheck_case *c, int rank, size_t *bytes,
                                                ringcheck_error *error);

/* All ranks call this with the same case. It waits for them, and for the stream. The case and all
 * of `gpu` must outlive the ring. On failure *ring is NULL. */
ringcheck_status ringcheck_ring_create(const ringcheck_case *c, const ringcheck_gpu *gpu,
                                       ringcheck_ring **ring, ringcheck_error *error);

/* Each puts one pass on the stream, and neither allocates nor waits, unless the case has sinks.
 * `shard` is this rank's rows on the GPU, in the case's dtype, aligned to 16 bytes; under
 * row_stride, q, k and v are views. The forward writes out and lse. The backward reads them, and
 * writes the gradients. */
ringcheck_status ringcheck_ring_forward(ringcheck_ring *ring, const ringcheck_tensors *shard,
                                        ringcheck_error *error);
ringcheck_status ringcheck_ring_backward(ringcheck_ring *ring, const ringcheck_tensors *shard,
                                         ringcheck_error *error);

/* Takes NULL. Waits for the ring's transfers; the workspace is free once the stream is done too. */
void ringcheck_ring_free(ringcheck_ring *ring);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
