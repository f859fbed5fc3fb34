/* A case: one attention problem and how it is spread over ranks. docs/specification.md defines
 * each key. */
#ifndef RC_PROBLEM_CASE_H
#define RC_PROBLEM_CASE_H

#include "reference/base/dtype.h"
#include "reference/base/integer.h"
#include "reference/base/status.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    RC_MAX_ROWS = 1 << 30, /* tokens with their padding, so that a row's index fits 32 bits */
    RC_MAX_SEQUENCES = 1 << 24,
    RC_MAX_HEADS = 1024,
    RC_MAX_HEAD_DIM = 256,
    RC_MAX_RANKS = 4096,
    RC_MAX_REPEAT = 100,
    RC_MAX_SLICES = 1 << 21,
    RC_MAX_TOP_K = 1 << 16,
};

/* RC_OWN leaves the layout to the implementation. Ours stripes it, with no padding. */
typedef enum {
    RC_CONTIGUOUS,
    RC_ZIGZAG,
    RC_STRIPED,
    RC_LAYOUTS,
    RC_OWN = RC_LAYOUTS
} rc_layout_type;
typedef enum { RC_PER_SEQUENCE, RC_PER_STREAM, RC_SCOPES } rc_scope;
typedef enum { RC_PAD, RC_SPLIT, RC_CHUNK, RC_UNEVENS } rc_uneven;

/* A bit for each edge that is diagonal. */
enum { RC_SLICE_FULL, RC_SLICE_CAUSAL, RC_SLICE_INV_CAUSAL, RC_SLICE_BI_CAUSAL, RC_SLICE_TYPES };

/* All its fields are int64_t, so that a list of slices is also one of numbers. */
typedef struct {
    rc_band q, k;
    rc_band heads; /* hi is -1 for all */
    int64_t type;
} rc_slice;

typedef struct rc_mask rc_mask;

/* A plain value, which borrows its lists. */
typedef struct {
    int64_t sequences;
    const int64_t *lengths;
    const int64_t *kv_lengths, *padded_lengths, *prefix_lengths; /* NULL is the default */
    int64_t heads, kv_heads, head_dim;
    int64_t v_head_dim; /* 0 is head_dim */
    rc_dtype dtype;
    bool causal;
    int64_t window[2]; /* keys before and after the query; -1 is unbounded */
    double scale, softcap;
    int64_t s2_group;
    bool s2_wrap, sinks;
    int64_t chunk_size, causal_block, sink_tokens, top_k;
    const rc_slice *slices; /* NULL is none, and an empty list hides every pair */
    int64_t slice_count;
    int64_t ranks, ulysses;
    rc_layout_type layout;
    rc_scope scope;
    rc_uneven uneven;
    int64_t pad_to_multiple_of;
    int64_t row_stride; /* 0 is dense */
    int64_t repeat, seed;

    /* Not keys. A part is some KV heads of a case, and these count the query heads around it. */
    int64_t earlier_heads, later_heads;
    const rc_mask *given; /* masks, as from a user's tensors, all of which must allow a pair */
    int64_t given_count;
    const char *miscounted; /* a list that was left out, as it is not one number per sequence */
} rc_case;

/* The default case for these lengths. `kv_heads` and `scale` do not follow later changes to
 * `heads` and `head_dim`. */
rc_case rc_case_default(const int64_t *lengths, int64_t sequences);

/* Checks each key by itself. */
rc_status rc_case_check_ranges(const rc_case *c, rc_error *err);

/* Checks the rules between keys too. The rest of the library takes only cases that pass this. */
rc_status rc_case_check(const rc_case *c, rc_error *err);

static inline int64_t rc_case_v_head_dim(const rc_case *c) {
    return c->v_head_dim > 0 ? c->v_head_dim : c->head_dim;
}

static inline int64_t rc_case_kv_length(const rc_case *c, int64_t sequence) {
    return (c->kv_lengths ? c->kv_lengths : c->lengths)[sequence];
}

/* Of the whole case, if this is a part. */
static inline int64_t rc_case_all_heads(const rc_case *c) {
    return c->earlier_heads + c->heads + c->later_heads;
}

static inline rc_band rc_slice_heads(const rc_case *c, const rc_slice *slice) {
    return slice->heads.hi < 0 ? (rc_band){0, rc_case_all_heads(c)} : slice->heads;
}

/* The case whose queries lie as this one's keys do. The functions below, and layouts, speak of
 * queries. */
rc_case rc_case_of_keys(const rc_case *c);

/* `count` KV heads from `first` on, or as many as are left. */
rc_case rc_case_part(const rc_case *c, int64_t first, int64_t count);

/* Real tokens in all sequences. */
int64_t rc_case_tokens(const rc_case *c);
int64_t rc_case_keys(const rc_case *c);

/* Takes time in sequences. */
int64_t rc_case_sequence_of(const rc_case *c, int64_t token);

/* How many pieces the layout cuts a sequence, or the stream, into. */
int64_t rc_case_pieces(const rc_case *c);

/* The rows that a sequence takes with its padding. For the last one this takes time in sequences.
 */
int64_t rc_case_padded_length(const rc_case *c, int64_t sequence);

/* Tokens and padding on all ranks together. */
int64_t rc_case_rows(const rc_case *c);

/* Covers every key, but `seed` only where it shapes the work. */
uint64_t rc_case_hash(const rc_case *c);

#endif
