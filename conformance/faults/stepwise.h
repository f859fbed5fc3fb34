/* The CPU ring taken apart at its block kernel, as most rings are built: each step gives a result
 * of its own, which is then merged. A fault is a change to one of those parts. For types up to
 * fp32, and one head size. */
#ifndef RC_FAULTS_STEPWISE_H
#define RC_FAULTS_STEPWISE_H

#include "conformance/faults/seams.h"

/* One row of one head. */
typedef struct {
    float lse; /* -inf if it has no keys */
    float out[RC_MAX_HEAD_DIM];
} rc_partial;

typedef struct {
    const rc_block *block;
    const rc_block *alone; /* in the forward, its out_sum and lse are this step's own result */
    const rc_shard *queries, *keys;
    const void *context;
} rc_step;

/* Any function may be NULL. */
typedef struct {
    void (*edit)(const rc_step *step, int64_t row, int64_t head, rc_partial *own);
    void (*merge)(rc_partial *running, const rc_partial *own, int64_t dim); /* both have keys */
    void (*after_backward)(const rc_step *step);
    bool merges_empty_rows; /* the merge is not spared the partials that have no keys */
    bool delta_per_block;
    bool kv_heads_by_modulo;
    const void *context;
} rc_stepwise;

/* The context is an rc_stepwise. */
rc_fault rc_fault_stepwise;

/* The nth head_dim-long vector of one of the block's inputs. */
static inline void rc_block_read(const rc_block *b, const void *input, int64_t vector, float *to) {
    rc_dtype_convert(to, RC_FP32,
                     (const char *)input + vector * b->head_dim * rc_dtype_size(b->dtype), b->dtype,
                     b->head_dim);
}

/* running = its out times `kept`, plus the other's times `added`. */
void rc_partial_mix(rc_partial *running, float kept, const rc_partial *own, float added,
                    int64_t dim);

/* The right merge. */
void rc_partial_merge(rc_partial *running, const rc_partial *own, int64_t dim);

#endif
