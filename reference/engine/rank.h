/* One rank's part in each step of the ring: what it sends and receives, and what it computes.
 *
 * Keys and values move one rank on per step, in two buffers, while the block computes. Their dk and
 * dv follow a step behind, in the wide type, and go straight home from the last rank that adds to
 * them. Nothing travels further than its route. */
#ifndef RC_ENGINE_RANK_H
#define RC_ENGINE_RANK_H

#include "reference/engine/schedule.h"
#include "reference/engine/transport.h"
#include "reference/problem/tensors.h"

enum { RC_MAX_MESSAGES = 7 }; /* of one rank in one step */

typedef enum { RC_FORWARD, RC_BACKWARD } rc_pass;

/* Every pointer to data is on the device, and is NULL where the rank needs no such buffer. */
typedef struct {
    const rc_plan *plan;
    int32_t index;
    rc_device *device;
    rc_tensors tensors; /* from rc_rank_set_tensors */

    /* If the case has a row_stride, the caller's q, k and v. Each pass packs them, so that kernels
     * and transfers see only dense rows. */
    void *views[RC_DOUT], *packed[RC_DOUT];

    rc_schedule schedule;
    int64_t next_block;

    void *k[2], *v[2]; /* by the step's parity */
    void *query_sum;   /* out_sum in the forward, dq_sum in the backward */
    void *delta;
    void *sink_lse; /* [heads, rows]: each head's sink, which acts as an earlier block whose out is
                       0 */
    /* Each holds dk, then dv. */
    void *own_sums;   /* this rank's queries against its own keys, unless rounded at once */
    void *passing[2]; /* of visiting keys, by the step's parity */
    void *arriving;   /* earlier ranks' share of those */
    void *returned;   /* all other ranks' queries against this rank's keys */
} rc_rank;

/* Builds the schedule and allocates the workspace, so that no step has to. Borrows the plan. */
rc_status rc_rank_make(const rc_plan *plan, int32_t index, rc_device *device, rc_pool *pool,
                       rc_rank *rank, rc_error *err);

/* The caller's tensors on the device, for the passes that follow. */
void rc_rank_set_tensors(rc_rank *rank, const rc_tensors *tensors);

/* Before the first pass, and whenever the sinks, which are on the host, have changed. */
rc_status rc_rank_set_sinks(const rc_rank *rank, rc_error *err);

/* After a backward that has finished: writes this rank's share to the host. */
rc_status rc_rank_get_dsinks(const rc_rank *rank, rc_error *err);

rc_status rc_rank_begin(rc_rank *rank, rc_pass pass, rc_error *err);

/* Lists the messages that overlap this step's blocks, and returns how many. */
int rc_rank_messages(const rc_rank *rank, rc_pass pass, int32_t step, rc_message *messages);

/* This step's blocks. */
rc_status rc_rank_compute(rc_rank *rank, rc_pass pass, int32_t step, rc_error *err);

/* In the backward, once the step's messages have arrived: adds the earlier ranks' share. */
rc_status rc_rank_absorb(const rc_rank *rank, int32_t step, rc_error *err);

/* After the backward's last exchange: rounds the sums into dq, dk and dv. */
rc_status rc_rank_round_gradients(const rc_rank *rank, rc_error *err);

#endif
