/* Faults in telling which rows hold which tokens. Each is for rc_fault_changed_plan, and for cases
 * without kv_lengths. */
#ifndef RC_FAULTS_SHARDING_H
#define RC_FAULTS_SHARDING_H

#include "conformance/faults/seams.h"

/* Of each sequence, a rank takes only its first length / R rows for real. */
extern const rc_plan_change rc_floor_local_length;

/* A rank's sequences are looked for end to end, as if no padding lay between them. */
extern const rc_plan_change rc_real_offsets;

/* For a padded zigzag by sequence: a rank's first chunk is copied whole from the unpadded tokens.
 */
extern const rc_plan_change rc_unclamped_first_chunk;

/* Padded lengths serve as the lengths. */
extern const rc_plan_change rc_padding_as_real;

#endif
