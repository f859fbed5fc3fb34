/* A zigzag ring that halves its shards, on a length that makes one of them odd. */
#include "conformance/replay/replay.h"

#include "conformance/faults/masks.h"
#include "conformance/faults/transfers.h"

#include <inttypes.h>

rc_status rc_replay_zigzag(rc_replay *replay, rc_error *err) {
    const rc_plan *plan = &replay->plan;
    rc_case in_order = plan->c;
    in_order.layout = RC_CONTIGUOUS;
    rc_layout chunks;
    RC_TRY(rc_layout_make(&in_order, replay->pool, &chunks, err));
    rc_replay_say(replay, "%" PRId64 " tokens chunked over %" PRId64 " ranks give ",
                  rc_case_tokens(&plan->c), plan->c.ranks);
    rc_replay_rows(replay, &chunks);
    fputs(" rows; in zigzag order, ", replay->account);
    rc_replay_rows(replay, &plan->layout);
    fputs(".", replay->account);

    int mismatches = 0;
    for (int32_t rank = 0; rank < plan->c.ranks; rank++) {
        int64_t rows = plan->layout.shards[rank].rows, half = rows / 2;
        if (rows - half == half)
            continue;
        mismatches++;
        rc_replay_say(replay,
                      "Rank %d's backward takes the rows from %" PRId64 "/2 on (%" PRId64
                      ") and adds a buffer of %" PRId64 "/2 rows (%" PRId64 "): a shape error.",
                      rank, rows, rows - half, rows, half);
    }
    rc_replay_expect(replay, mismatches > 0);

    rc_replay_say(replay,
                  "Sizing each receive by its own shard, neighbours disagree on message sizes:");
    rc_replay_judge(replay, &plan->c, rc_fault_receive_own_size, NULL, RC_VERDICT_HANG);

    rc_replay_say(
        replay, "With the sizes mended but the shards still halved, the result is silently wrong:");
    rc_replay_judge(replay, &plan->c, rc_fault_changed_plan, &rc_zigzag_by_halves, RC_VERDICT_FAIL);
    return RC_OK;
}
