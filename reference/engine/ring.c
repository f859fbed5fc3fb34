#include "reference/engine/ring.h"

#include <inttypes.h>

static rc_status agree(rc_transport *transport, const rc_plan *const *plans, rc_pool *pool,
                       rc_error *err) {
    uint64_t *hashes = rc_pool_zeros(pool, transport->ranks, sizeof *hashes);
    if (!hashes)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t i = 0; i < transport->local_ranks; i++)
        hashes[transport->first_local + i] = plans[i]->hash;
    RC_TRY(transport->gather(transport, hashes, err));
    for (int32_t rank = 1; rank < transport->ranks; rank++)
        if (hashes[rank] != hashes[0])
            return RC_FAIL(err, RC_INVALID,
                           "ranks 0 and %d disagree on the case; give every rank the same global "
                           "lengths (cu_seqlens) and options, not those of its own shard",
                           rank);
    if (plans[0]->c.ranks != transport->ranks)
        return RC_FAIL(err, RC_INVALID, "the case has %" PRId64 " ranks and the ring has %d",
                       plans[0]->c.ranks, transport->ranks);
    return RC_OK;
}

rc_status rc_ring_make(rc_transport *transport, const rc_plan *const *plans,
                       rc_device *const *devices, rc_pool *pool, rc_ring *ring, rc_error *err) {
    RC_TRY(agree(transport, plans, pool, err));
    int64_t local = transport->local_ranks;
    *ring = (rc_ring){
        .transport = transport,
        .ranks = rc_pool_alloc(pool, local, sizeof(rc_rank)),
        .steps = plans[0]->steps,
        .messages = rc_pool_alloc(pool, local * RC_MAX_MESSAGES, sizeof(rc_message)),
    };
    if (!ring->ranks || !ring->messages)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t i = 0; i < local; i++)
        RC_TRY(rc_rank_make(plans[i], transport->first_local + i, devices[i], pool, &ring->ranks[i],
                            err));
    return RC_OK;
}

static rc_status take_step(const rc_ring *ring, rc_pass pass, int32_t step, rc_error *err) {
    rc_transport *transport = ring->transport;
    int64_t count = 0;
    for (int32_t i = 0; i < transport->local_ranks; i++)
        count += rc_rank_messages(&ring->ranks[i], pass, step, ring->messages + count);
    if (count > 0)
        RC_TRY(transport->start(transport, ring->messages, count, err));
    for (int32_t i = 0; i < transport->local_ranks; i++)
        RC_TRY(rc_rank_compute(&ring->ranks[i], pass, step, err));
    if (count > 0)
        RC_TRY(transport->wait(transport, err));
    for (int32_t i = 0; pass == RC_BACKWARD && i < transport->local_ranks; i++)
        RC_TRY(rc_rank_absorb(&ring->ranks[i], step, err));
    return RC_OK;
}

rc_status rc_ring_pass(const rc_ring *ring, rc_pass pass, rc_error *err) {
    int32_t local = ring->transport->local_ranks;
    for (int32_t i = 0; i < local; i++)
        RC_TRY(rc_rank_begin(&ring->ranks[i], pass, err));
    for (int32_t step = 0; step < ring->steps; step++)
        RC_TRY(take_step(ring, pass, step, err));
    if (pass == RC_FORWARD)
        return RC_OK;
    /* The last step's dk and dv have yet to go home. */
    RC_TRY(take_step(ring, pass, ring->steps, err));
    for (int32_t i = 0; i < local; i++)
        RC_TRY(rc_rank_round_gradients(&ring->ranks[i], err));
    return RC_OK;
}
