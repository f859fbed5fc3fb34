/* The ring at work on tensors from the host: set up once, then run any number of times. */
#ifndef RC_ENGINE_JOB_H
#define RC_ENGINE_JOB_H

#include "reference/engine/backend.h"
#include "reference/engine/plan.h"
#include "reference/problem/tensors.h"

typedef struct rc_job rc_job;

/* `plans` and `shards` have one entry per local rank of the cluster; ranks normally share one
 * plan. Checks that all ranks of the ring agree on the case, and uploads the shards' inputs, which
 * have the case's dtype. Borrows all three until rc_job_free. On failure *job is NULL. */
rc_status rc_job_create(rc_cluster *cluster, const rc_plan *const *plans, const rc_tensors *shards,
                        rc_job **job, rc_error *err);

/* The same, with one plan for all local ranks. */
rc_status rc_job_create_shared(rc_cluster *cluster, const rc_plan *plan, const rc_tensors *shards,
                               rc_job **job, rc_error *err);

/* One forward and one backward pass, waited for. */
rc_status rc_job_run(rc_job *job, rc_error *err);

/* Downloads the results of the last pass into the shards. */
rc_status rc_job_fetch(rc_job *job, rc_error *err);

void rc_job_free(rc_job *job);

/* Create, run, fetch and free, with one plan for all local ranks. */
rc_status rc_job_once(rc_cluster *cluster, const rc_plan *plan, const rc_tensors *shards,
                      rc_error *err);

/* The same with a second pass, which fails unless its results repeat the first's bit for bit. */
rc_status rc_job_twice(rc_cluster *cluster, const rc_plan *plan, const rc_tensors *shards,
                       rc_error *err);

#endif
