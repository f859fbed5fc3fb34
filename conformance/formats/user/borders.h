/* The tensors that say where sequences lie: offsets, lengths and padding masks. */
#ifndef RC_FORMATS_USER_BORDERS_H
#define RC_FORMATS_USER_BORDERS_H

#include "conformance/formats/user/files.h"

/* The queries or the keys, as far as they are known. A place is a row of the file: sample * length
 * + index. Packed rows are one sample. */
typedef struct {
    int64_t samples, length;
    bool batched;               /* the tensors have a batch axis */
    const bool *is_token;       /* [places]; NULL while nothing speaks of padding */
    const bool *is_hidden;      /* [places]: tokens that no query sees; NULL if there are none */
    const char *padding_origin; /* the key or tensor that gave `is_token` */
    int64_t count;
    const int64_t *lengths;       /* cut the tokens into sequences; NULL while unknown */
    const int64_t *sample_tokens; /* [samples], if the lengths came sample by sample */
    const char *origin;           /* the key or tensor that gave the lengths */
    bool is_inferred;             /* from positions, which may start again for other reasons */
} rc_sequences;

static inline int64_t rc_sequences_places(const rc_sequences *s) {
    return s->samples * s->length;
}

static inline bool rc_sequences_has_token(const rc_sequences *s, int64_t place) {
    return !s->is_token || s->is_token[place];
}

/* The sum of the lengths. */
int64_t rc_sequences_total(const rc_sequences *s);

/* The tokens in one sample. */
int64_t rc_sequences_in_sample(const rc_sequences *s, int64_t sample);

/* Room for `is_token`, all false. */
rc_status rc_borders_new_flags(const rc_sequences *s, rc_pool *pool, bool **is_token,
                               rc_error *err);

/* Sets the lengths from a tensor of offsets or of lengths. */
rc_status rc_borders_read_list(const rc_role *list, rc_pool *pool, rc_sequences *s, rc_error *err);

/* Sets `is_token` from a mask [batch, length]. The 0s between the 1s of a mask of keys are tokens
 * too, and set `is_hidden`, unless the rows were packed by that mask, and so are not `batched`. */
rc_status rc_borders_read_mask(const rc_role *mask, rc_pool *pool, rc_sequences *s, rc_error *err);

/* Sets `is_token` from the offsets at which the sequences of `s` are stored. */
rc_status rc_borders_read_padded(const rc_role *offsets, rc_pool *pool, rc_sequences *s,
                                 rc_error *err);

#endif
