/* A packed lse read as a padded one, and ranks that each go by their own cu_seqlens. */
#include "conformance/replay/replay.h"

#include "conformance/faults/merges.h"
#include "conformance/faults/transfers.h"
#include "reference/cpu/backend.h"
#include "reference/engine/job.h"

#include <inttypes.h>

/* Walks the padded shape as the merge did, up to the first index that the buffer lacks. */
static void show_bad_index(rc_replay *replay, const rc_batch *batch, int64_t heads,
                           int64_t elements) {
    for (int64_t sample = 0; sample < batch->samples; sample++)
        for (int64_t head = 0; head < heads; head++)
            for (int64_t pos = 0; pos < batch->lengths[sample]; pos++) {
                int64_t index = (sample * heads + head) * batch->length + pos;
                if (index < elements)
                    continue;
                rc_replay_say(replay,
                              "Forced into that shape, lse[%" PRId64 ", %" PRId64 ", %" PRId64
                              "] is index %" PRId64 " of %" PRId64
                              " elements: out of range, an illegal access.",
                              sample, head, pos, index, elements);
                return;
            }
    rc_replay_expect(replay, false);
}

static rc_status show_conversion(rc_replay *replay, const rc_batch *batch, rc_error *err) {
    const rc_plan *plan = &replay->plan;
    const rc_shard *shard = &plan->layout.shards[0];
    int64_t heads = plan->c.heads, elements = heads * shard->rows;
    int64_t *packed = rc_pool_alloc(replay->pool, 2 * elements, sizeof *packed);
    int64_t *padded =
        rc_pool_zeros(replay->pool, batch->samples * heads * batch->length, sizeof *padded);
    if (!packed || !padded)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t i = 0; i < elements; i++)
        packed[i] = i + 1;
    rc_batch_copy_lse(batch, RC_UNPACK, padded, packed, heads, sizeof *packed);
    rc_batch_copy_lse(batch, RC_PACK, padded, packed + elements, heads, sizeof *packed);
    int64_t restored = 0;
    for (int64_t i = 0; i < elements; i++)
        restored += packed[elements + i] == packed[i];
    rc_replay_say(replay,
                  "Converted to the padded shape and back instead, %" PRId64 " of %" PRId64
                  " elements return to their places.",
                  restored, elements);
    rc_replay_expect(replay, restored == elements);
    return RC_OK;
}

static rc_status show_misread_lse(rc_replay *replay, rc_error *err) {
    const rc_case *c = &replay->plan.c;
    int64_t rows = replay->plan.layout.shards[0].rows;
    rc_batch batch;
    RC_TRY(rc_fault_local_batch(&replay->plan, 0, replay->pool, &batch, err));
    rc_replay_say(replay, "A padded batch of lengths ");
    rc_replay_numbers(replay, ", ", c->lengths, c->sequences);
    fputs(" is unpadded; rank 0 holds ", replay->account);
    rc_replay_numbers(replay, ", ", batch.lengths, batch.samples);
    fputs(" rows of them.", replay->account);
    rc_replay_say(replay,
                  "Its lse is [heads, total] = [%" PRId64 ", %" PRId64
                  "]. The merge wants [batch, heads, "
                  "longest] = [%" PRId64 ", %" PRId64 ", %" PRId64 "]: a shape error.",
                  c->heads, rows, batch.samples, c->heads, batch.length);
    show_bad_index(replay, &batch, c->heads, c->heads * rows);
    rc_replay_say(replay, "Where such reads give 0 and no fault, the merge weighs the wrong rows:");
    rc_replay_judge(replay, c, rc_fault_padded_lse, NULL, RC_VERDICT_FAIL);
    return show_conversion(replay, &batch, err);
}

/* Starts our ring with each rank's own lengths, scaled up, for the global ones. */
static rc_status start_with_local_lengths(const rc_plan *plan, rc_pool *pool, rc_status *outcome,
                                          rc_error *err) {
    int64_t ranks = plan->c.ranks;
    rc_plan *plans = rc_pool_alloc(pool, ranks, sizeof *plans);
    const rc_plan **pointers = rc_pool_alloc(pool, ranks, sizeof(void *));
    rc_tensors *shards = rc_pool_alloc(pool, ranks, sizeof *shards);
    int64_t *lengths = rc_pool_alloc(pool, ranks * plan->c.sequences, sizeof *lengths);
    if (!plans || !pointers || !shards || !lengths)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t rank = 0; rank < ranks; rank++, lengths += plan->c.sequences) {
        rc_batch local;
        RC_TRY(rc_fault_local_batch(plan, rank, pool, &local, err));
        for (int64_t s = 0; s < local.samples; s++)
            lengths[s] = local.lengths[s] * ranks;
        rc_case believed = plan->c;
        believed.lengths = lengths;
        RC_TRY(rc_plan_make(&believed, pool, &plans[rank], err));
        pointers[rank] = &plans[rank];
        shards[rank] = rc_tensors_alloc(
            &believed, rc_tensors_of_rank(&plans[rank].layout, rank, believed.dtype), pool);
    }
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    rc_cluster *cluster;
    RC_TRY(rc_backend_cpu.open(&plan->c, &cluster, err));
    rc_job *job;
    *outcome = rc_job_create(cluster, pointers, shards, &job, err);
    rc_job_free(job);
    cluster->close(cluster);
    return RC_OK;
}

static rc_status show_hang(rc_replay *replay, rc_error *err) {
    rc_case unpadded = replay->plan.c;
    unpadded.uneven = RC_SPLIT;
    rc_plan plan;
    RC_TRY(rc_plan_make(&unpadded, replay->pool, &plan, err));
    int64_t *offsets = rc_pool_alloc(replay->pool, unpadded.sequences + 1, sizeof *offsets);
    if (!offsets)
        return RC_OUT_OF_MEMORY(err);
    rc_replay_say(replay, "With no padding left, the ranks have different cu_seqlens:");
    for (int32_t rank = 0; rank < unpadded.ranks; rank++) {
        rc_layout_offsets(&unpadded, rank, offsets);
        rc_replay_say(replay, "  rank %d: ", rank);
        rc_replay_numbers(replay, " ", offsets, unpadded.sequences + 1);
    }
    rc_replay_say(replay, "Each sizes its receives by its own, and the ring stalls:");
    rc_replay_judge(replay, &unpadded, rc_fault_receive_own_size, NULL, RC_VERDICT_HANG);

    rc_status outcome;
    RC_TRY(start_with_local_lengths(&plan, replay->pool, &outcome, err));
    rc_replay_say(replay,
                  "Given those for the global lengths, our ring stops before any transfer:");
    rc_replay_say(replay, "  error: %s", outcome == RC_OK ? "none" : err->message);
    rc_replay_expect(replay, outcome == RC_INVALID);
    return RC_OK;
}

rc_status rc_replay_lse(rc_replay *replay, rc_error *err) {
    RC_TRY(show_misread_lse(replay, err));
    return show_hang(replay, err);
}
