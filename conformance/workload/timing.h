/* Times one forward plus backward pass, without making the inputs. */
#ifndef RC_WORKLOAD_TIMING_H
#define RC_WORKLOAD_TIMING_H

#include "reference/engine/backend.h"

typedef struct {
    double seconds; /* the median, after one pass to warm up */
    int passes;
    double flops;         /* of visible pairs only, counting both passes as 3.5 forwards */
    rc_description where; /* empty for the reference */
} rc_timing;

/* A NULL backend times the reference. */
rc_status rc_timing_measure(const rc_case *c, const rc_backend *backend, rc_timing *timing,
                            rc_error *err);

/* Times the schedule of one of the case's ranks, alone on one device. */
rc_status rc_timing_measure_rank(const rc_case *c, const rc_backend *backend, int64_t rank,
                                 rc_timing *timing, rc_error *err);

/* About how much memory rc_timing_measure needs. */
double rc_timing_reference_bytes(const rc_case *c);
double rc_timing_ring_bytes(const rc_case *c);

#endif
