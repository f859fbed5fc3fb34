#include "conformance/workload/timing.h"
#include "reference/cpu/backend.h"
#include "reference/tests/check.h"

TEST(the_ranks_alone_do_the_whole_rings_work) {
    rc_error err;
    rc_timing whole, alone;
    rc_case c = rc_case_default((int64_t[]){41, 7, 30}, 3);
    c.ranks = 3;
    c.s2_group = 8;
    require_ok(rc_timing_measure(&c, &rc_backend_cpu, &whole, &err));
    double flops = 0;
    for (int64_t rank = 0; rank < c.ranks; rank++) {
        require_ok(rc_timing_measure_rank(&c, &rc_backend_cpu, rank, &alone, &err));
        require(alone.flops > 0 && alone.seconds > 0, "rank %d did nothing", (int)rank);
        flops += alone.flops;
    }
    require(flops == whole.flops, "%g and not %g", flops, whole.flops);
    require_text(alone.where, "rank 2 of 3, with copies for transfers");
}

TEST(a_rank_that_is_absent_or_empty_is_not_timed) {
    rc_error err;
    rc_timing timing;
    rc_case c = rc_case_default(&(int64_t){1}, 1);
    c.layout = RC_CONTIGUOUS;
    c.uneven = RC_SPLIT;
    require_error(rc_timing_measure_rank(&c, &rc_backend_cpu, 4, &timing, &err), RC_UNAVAILABLE,
                  "no rank 4 among 4");
    require_error(rc_timing_measure_rank(&c, &rc_backend_cpu, 3, &timing, &err), RC_UNAVAILABLE,
                  "rank 3 holds no rows");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ranks_alone_do_the_whole_rings_work),
        cmocka_unit_test(a_rank_that_is_absent_or_empty_is_not_timed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
