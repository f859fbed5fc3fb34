#include "conformance/inputs/rules.h"

const char *const rc_kind_names[RC_ALL_KINDS] = {"normal",   "peaked", "probe-out-dv", "probe-dq",
                                                 "probe-dk", "graded", "extreme",      "given"};

const char *const rc_score_type_names[RC_SCORE_TYPES] = {"wide", "input", "tf32"};

bool rc_rules_have_kind(const rc_rules *rules, rc_kind kind) {
    bool for_gradients = kind == RC_PROBE_DQ || kind == RC_PROBE_DK;
    return !(rules->omitted_kinds & RC_ON(kind)) && !(rules->forward_only && for_gradients);
}

int rc_rules_first_run(const rc_rules *rules, const rc_case *c, rc_kind kind) {
    int kinds = 0;
    for (rc_kind earlier = 0; earlier < kind; earlier++)
        kinds += rc_rules_have_kind(rules, earlier);
    return kinds * (int)c->repeat;
}

int rc_rules_runs(const rc_rules *rules, const rc_case *c) {
    return rc_rules_first_run(rules, c, RC_KINDS);
}

rc_kind rc_rules_kind_of_run(const rc_rules *rules, const rc_case *c, int run) {
    rc_kind kind = 0;
    while (kind + 1 < RC_KINDS && rc_rules_first_run(rules, c, kind + 1) <= run)
        kind++;
    return kind;
}
