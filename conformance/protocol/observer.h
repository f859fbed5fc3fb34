/* How emit, check and verify tell their caller what happens. */
#ifndef RC_PROTOCOL_OBSERVER_H
#define RC_PROTOCOL_OBSERVER_H

#include "conformance/judge/judge.h"
#include "conformance/suite/suite.h"

typedef struct {
    /* A case's verdict, once. A status other than RC_OK ends the work. */
    rc_status (*result)(void *context, const rc_entry *entry, const rc_result *result,
                        double seconds, rc_error *err);

    /* `activity` is a verb such as "judging". */
    void (*progress)(void *context, const char *activity, const rc_entry *entry);

    /* Something that a person should know, and that changes no verdict. */
    void (*note)(void *context, const char *text);

    void *context;

    /* The runner for this many ranks finished every run and then ended badly, which is how a
     * sanitizer reports. It is a failure of no one case. Only verify calls this. */
    rc_status (*bad_exit)(void *context, int64_t ranks, const rc_result *result, rc_error *err);
} rc_observer;

static inline rc_status rc_observer_skip(const rc_observer *observer, const rc_entry *entry,
                                         const char *reason, rc_error *err) {
    rc_result result;
    rc_result_unjudged(&result, RC_UNAVAILABLE, reason);
    return observer->result(observer->context, entry, &result, 0, err);
}

#endif
