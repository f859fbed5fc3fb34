/* Faults and their cases, for the tests that plant one. */
#ifndef RC_TESTS_FAULTY_H
#define RC_TESTS_FAULTY_H

#include "conformance/faults/registry.h"
#include "reference/tests/check.h"

static inline const rc_planted *planted_named(const char *name) {
    require(rc_known_fault_named(name), "no fault is named %s", name);
    return &rc_known_fault_named(name)->planted;
}

static inline rc_case case_of_fault(const char *name, rc_pool *pool) {
    rc_case c;
    rc_error err;
    require_ok(rc_known_fault_case(rc_known_fault_named(name), pool, &c, &err));
    return c;
}

/* The case of some JSON keys, with 2 heads unless they say otherwise. */
static inline rc_case case_of_keys(const char *keys, rc_pool *pool) {
    rc_case c;
    rc_error err;
    require_ok(rc_fault_case_with(json_pack("{si}", "heads", 2), keys, pool, &c, &err));
    return c;
}

#endif
