/* The reference's unit of work: a panel of one head's queries against all the keys that they see,
 * forward and then backward. Weights are kept between the two, so that both share one exp and six
 * products; those past a fixed number of keys are computed again. */
#ifndef RC_EXACT_PANEL_H
#define RC_EXACT_PANEL_H

#include "reference/exact/head_task.h"

/* Measured: more panels at once push their own queries and weights out of the cache. */
enum { RC_MAX_BUNDLE = 4 };

/* The size of one thread's memory, in doubles, for bundles of `count` panels. */
int64_t rc_panels_memory(const rc_head_task *task, int64_t count);

/* Runs a bundle of consecutive panels, which go through the key tiles together so that each tile is
 * fetched once. Bundles may run on several threads if they start in order: each panel waits its
 * turn at each key tile. How panels are bundled changes no result. */
void rc_panels_run(const rc_head_task *task, int64_t first, int64_t count, double *memory);

#endif
