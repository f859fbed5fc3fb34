/* The patterns that a mask is made of. Each takes the keys that the earlier ones allow a query, and
 * leaves those that it allows too. docs/specification.md defines them. */
#ifndef RC_PROBLEM_PATTERNS_H
#define RC_PROBLEM_PATTERNS_H

#include "reference/problem/mask.h"

/* One query of one head. */
typedef struct {
    const rc_case *c;
    int64_t head; /* as the whole case numbers it */
    int64_t token, sequence;
    int64_t position;        /* of the key that it is aligned with; may be below 0 */
    int64_t first_key, keys; /* of its sequence */
    const rc_mask *slices;   /* or NULL */
    rc_gap_store *store;
    int32_t *edges; /* room for those of any runs */
} rc_query;

/* The keys that the query sees. Their count is not set. */
rc_runs rc_patterns_apply(const rc_query *query);

/* Marks each head that is masked otherwise than the one before. */
void rc_patterns_group_heads(const rc_case *c, const rc_mask *slices, bool *starts_group);

/* Checks the rules between a case's mask keys. */
rc_status rc_patterns_check(const rc_case *c, rc_error *err);

/* Whether the mask is made of sequences, shifted groups, causality and the window alone. */
bool rc_patterns_are_band_alone(const rc_case *c);

/* Sets what the keys say of a mask whose rows have been counted. */
void rc_patterns_describe(const rc_case *c, rc_mask *mask);

/* About how many keys the longest row has up to its own position, from the case's keys alone. */
int64_t rc_patterns_look_back(const rc_case *c);

/* 0, or what every length must be a multiple of. */
int64_t rc_patterns_length_unit(const rc_case *c);

/* The nth random word for one query's list of keys. */
uint64_t rc_patterns_draw(const rc_case *c, int64_t token, int64_t n);

#endif
