/* One rank's tensors in a safetensors file: in.R and out.R. */
#ifndef RC_PROTOCOL_SHARD_FILE_H
#define RC_PROTOCOL_SHARD_FILE_H

#include "conformance/io/paths.h"
#include "reference/problem/tensors.h"

/* Where a rank's rows lie in the case. */
typedef struct {
    const int64_t *token, *position; /* [rows] */
    const int32_t *offsets;          /* [sequences + 1] */
    const int32_t *key_indices;      /* [rows, top_k], of queries only */
} rc_shard_places;

/* Under layout own, all ranks have one unsharded file. */
rc_path rc_shard_input_path(const char *run, const rc_case *c, int64_t rank);

/* `keys` is read only if the case has kv_lengths. */
rc_status rc_shard_write_inputs(const char *run, const rc_case *c, int32_t rank,
                                const rc_tensors *shard, const rc_shard_places *queries,
                                const rc_shard_places *keys, rc_error *err);
rc_status rc_shard_write_results(const char *run, const rc_case *c, const rc_layout *layout,
                                 int32_t rank, const rc_tensors *shard, rc_error *err);

/* Fills the inputs of a shard that has its rows and memory, from that rank's file. Messages name
 * the file. */
rc_status rc_shard_read_inputs(const char *run, const rc_case *c, int32_t rank,
                               const rc_tensors *shard, rc_error *err);

/* The results live in the pool, in a dtype that holds all the file's values exactly. lse is NULL if
 * the file has none, and the gradients are if `forward_only`. Messages name the file. */
rc_status rc_shard_read_results(const char *run, const rc_case *c, const rc_layout *layout,
                                int32_t rank, bool forward_only, rc_pool *pool, rc_tensors *results,
                                rc_error *err);

#endif
