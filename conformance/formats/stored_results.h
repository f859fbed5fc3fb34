/* The checks and readers that a runner's files and a user's share. */
#ifndef RC_FORMATS_STORED_RESULTS_H
#define RC_FORMATS_STORED_RESULTS_H

#include "conformance/io/safetensors.h"
#include "reference/problem/tensors.h"

typedef struct {
    char text[32 * RC_MAX_AXES];
} rc_shape_text;

rc_shape_text rc_stored_shape(const rc_stored_tensor *t);

typedef struct {
    char text[160];
} rc_name_text;

/* A name from a file, made safe to print on one line. A long one is cut short. */
rc_name_text rc_stored_name(const char *name);

/* Refuses a tensor that is missing or not of floats. */
rc_status rc_stored_check_type(const rc_stored_tensor *t, rc_error *err);

/* A tensor of [heads]. */
rc_status rc_stored_read_per_head(const rc_safetensors *file, const rc_case *c, const char *name,
                                  double *values, rc_error *err);

/* Reads one rank's lse, in any shape that docs/protocol.md names, into `results`. */
rc_status rc_stored_read_lse(const rc_safetensors *file, const rc_case *c, const rc_shard *rows,
                             rc_pool *pool, const rc_tensors *results, rc_error *err);

/* The same for a tensor of floats under any name. */
rc_status rc_stored_read_as_lse(const rc_safetensors *file, const rc_stored_tensor *lse,
                                const rc_case *c, const rc_shard *rows, rc_pool *pool,
                                const rc_tensors *results, rc_error *err);

#endif
