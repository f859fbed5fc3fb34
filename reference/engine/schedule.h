/* One rank's blocks for every step, with their tables already on its device. */
#ifndef RC_ENGINE_SCHEDULE_H
#define RC_ENGINE_SCHEDULE_H

#include "reference/engine/device.h"
#include "reference/engine/plan.h"

typedef struct {
    int32_t step;
    rc_span heads;
    rc_side queries, keys;
} rc_scheduled_block;

/* Only blocks with work, by step. Those of step 0 cover every row and head. */
typedef struct {
    int64_t count;
    rc_scheduled_block *blocks;
} rc_schedule;

/* The schedule lives in the pool and on the device. */
rc_status rc_schedule_make(const rc_plan *plan, int32_t rank, rc_device *device, rc_pool *pool,
                           rc_schedule *schedule, rc_error *err);

#endif
