/* A workload as JSON, which docs/debugging.md describes. */
#ifndef RC_WORKLOAD_SUMMARY_H
#define RC_WORKLOAD_SUMMARY_H

#include "conformance/workload/workload.h"

#include <jansson.h>

/* A new object of the totals, with `choices`: the rows and balance under each `uneven`. */
rc_status rc_summary_totals(const rc_workload *w, json_t **totals, rc_error *err);

/* Adds `ranks` to the totals. */
rc_status rc_summary_add_ranks(const rc_workload *w, json_t *totals, rc_error *err);

#endif
