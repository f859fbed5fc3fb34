/* A case: one attention problem and how it is spread over ranks. docs/specification.md defines
 * each key. */
#ifndef RC_CASE_H
#define RC_CASE_H

#include "reference/dtype.h"
#include "reference/status.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    RC_MAX_ROWS = 1 << 30, /* tokens with their padding, so that a row's index fits 32 bits */
    RC_MAX_SEQUENCES = 1 << 24,
    RC_MAX_HEADS = 1024,
    RC_MAX_HEAD_DIM = 256,
    RC_MAX_RANKS = 4096,
};

typedef enum { RC_CONTIGUOUS, RC_ZIGZAG, RC_STRIPED, RC_LAYOUTS } rc_layout_kind;
typedef enum { RC_PER_SEQUENCE, RC_PER_STREAM, RC_SCOPES } rc_scope;
typedef enum { RC_PAD, RC_SPLIT, RC_CHUNK, RC_UNEVENS } rc_uneven;

/* A plain value, which borrows `lengths`. */
typedef struct {
    int64_t sequences;
    const int64_t *lengths;
    int64_t heads, kv_heads, head_dim;
    rc_dtype dtype;
    bool causal;
    int64_t window[2]; /* keys before and after the query; -1 is unbounded */
    double scale;
    int64_t s2_group;
    bool s2_wrap;
    int64_t ranks;
    rc_layout_kind layout;
    rc_scope scope;
    rc_uneven uneven;
    int64_t seed;
} rc_case;

/* The default case for these lengths. `kv_heads` and `scale` do not follow later changes to
 * `heads` and `head_dim`. */
rc_case rc_case_default(const int64_t *lengths, int64_t sequences);

/* Checks each key by itself. */
rc_status rc_case_check_ranges(const rc_case *c, rc_error *err);

/* Checks the rules between keys too. The rest of the library takes only cases that pass this. */
rc_status rc_case_check(const rc_case *c, rc_error *err);

/* Real tokens in all sequences. */
int64_t rc_case_tokens(const rc_case *c);

/* How many pieces the layout cuts a sequence, or the stream, into. */
int64_t rc_case_pieces(const rc_case *c);

/* The rows that a sequence, or the stream, of `length` tokens takes with its padding. */
int64_t rc_case_padded(const rc_case *c, int64_t length);

/* Tokens and padding on all ranks together. */
int64_t rc_case_rows(const rc_case *c);

/* Covers every key but `seed`, which does not shape the work. */
uint64_t rc_case_hash(const rc_case *c);

#endif
