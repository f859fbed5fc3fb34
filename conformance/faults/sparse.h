/* Trials on the CPU ring of views that span gigabytes and hold a few rows. */
#ifndef RC_FAULTS_SPARSE_H
#define RC_FAULTS_SPARSE_H

#include "conformance/trial.h"

/* rc_trials_run for an implementation on the CPU backend. Where rows lie megabytes apart, a view
 * gets all its addresses, and memory only for the pages that are written. */
void rc_sparse_trials_run(rc_trials *trials, const rc_case *c,
                          const rc_implementation *implementation, rc_result *result);

#endif
