/* What the simulated ring's two passes share. */
#ifndef RC_SIMULATED_KERNEL_H
#define RC_SIMULATED_KERNEL_H

#include "conformance/faults/simulated/ring.h"

/* One thread's view. It works on one KV head and its queries. */
typedef struct {
    const rc_case *c;
    const rc_layout *layout;
    const rc_mask *mask;
    rc_style style;
    rc_kernel_fault fault;
    int64_t dim, v_dim;
    const rc_tensors *ranks;     /* in fp32 */
    const rc_tensors *last_call; /* likewise, if the fault needs it */

    /* One value for each key of a block. */
    float *scores, *seen, *cap_derivatives, *p, *rounded_p, *ds;
    /* One row for each: as the products take them, and the block's gradients. */
    float *k, *v, *dk, *dv;
    /* Each query's partial result of each turn. */
    float *lses, *outs;
} rc_kernel;

/* Some rows of one rank's keys. */
typedef struct {
    int64_t first, count;
} rc_key_run;

static inline int64_t rc_kernel_parts(const rc_kernel *kernel) {
    return 1 + kernel->style.halves_blocks;
}

/* Sets the site's step and key rank, and returns the keys of that turn, of which there are
 * rc_kernel_parts to a step. */
rc_key_run rc_kernel_turn(const rc_kernel *kernel, int64_t turn, rc_site *site);

float *rc_kernel_at(const rc_kernel *kernel, const rc_tensors *ranks, rc_tensor tensor,
                    int64_t rank, int64_t row, int64_t query_head);

/* Copies the site's row of q, k, v, dout, out or lse, as the fault leaves it. */
void rc_kernel_read(const rc_kernel *kernel, rc_quantity quantity, const rc_site *site, float *row);

/* Gives the fault its turn on one row's channels or a single value, or on one value for each key.
 */
void rc_kernel_touch(const rc_kernel *kernel, rc_quantity quantity, const rc_site *site,
                     float *values, int64_t count);
void rc_kernel_touch_keys(const rc_kernel *kernel, rc_quantity quantity, rc_site site,
                          rc_key_run keys, float *values);

/* Fills `k` and `v` from row 0 on. They serve later queries too, until the fault starts or ends. */
void rc_kernel_load_keys(const rc_kernel *kernel, rc_site site, rc_key_run keys);
bool rc_kernel_reloads_at(const rc_kernel *kernel, int64_t row);

/* The factors that the operands q and k carry. */
float rc_kernel_q_factor(const rc_kernel *kernel, const rc_site *site);
float rc_kernel_k_factor(const rc_kernel *kernel, const rc_site *site);

/* Fills `seen`, and narrows the keys to the tiles that have work. Entry 0 of each list is for the
 * key `keys.first`. */
rc_band rc_kernel_mask(const rc_kernel *kernel, const rc_site *site, rc_key_run keys);

/* Fills q as an operand, and `scores` and `cap_derivatives` within the band. Scores are not masked
 * yet. */
void rc_kernel_score(const rc_kernel *kernel, const rc_site *site, rc_key_run keys, rc_band band,
                     float *q);
float rc_kernel_masked(const rc_kernel *kernel, const rc_site *site, int64_t index);

/* x = exp(x - shift) */
void rc_kernel_exp(const rc_kernel *kernel, float *x, float shift, int64_t count);

void rc_kernel_round_if(const rc_kernel *kernel, bool rounds, float *x, int64_t count);
void rc_kernel_round_operand(const rc_kernel *kernel, bool rounds, float *x, int64_t count);
void rc_kernel_multiply(float *x, float factor, int64_t count);
float rc_kernel_dot(const float *a, const float *b, int64_t count);
void rc_kernel_add_scaled(float *sum, float weight, const float *x, int64_t count);

/* sum = kept sum + added x, rounded as running sums are. It spoils x. */
void rc_kernel_mix(const rc_kernel *kernel, float *sum, float kept, float *x, float added,
                   int64_t count);

/* One rank's queries of one head. */
void rc_kernel_forward(const rc_kernel *kernel, int64_t rank, int64_t head);

/* One rank's queries of one KV head, at one turn. */
void rc_kernel_backward(const rc_kernel *kernel, int64_t rank, int64_t kv_head, int64_t turn);

#endif
