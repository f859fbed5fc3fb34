/* The tensors with a number for each row: segment ids, positions and token numbers. Each reader is
 * given what other tensors have said of the sequences. */
#ifndef RC_FORMATS_USER_IDS_H
#define RC_FORMATS_USER_IDS_H

#include "conformance/formats/user/borders.h"

/* Sets `is_token`, if the ids mark padding. */
rc_status rc_ids_read_padding(const rc_role *segments, rc_notes *notes, rc_sequences *s,
                              rc_error *err);

/* Sets the lengths to those of the runs of equal ids. */
rc_status rc_ids_read_segments(const rc_role *segments, rc_pool *pool, rc_sequences *s,
                               rc_error *err);

/* Sets the lengths to those of the runs of positions that count up. Where they count up through
 * every sample, they say nothing, and `s` stays. */
rc_status rc_ids_read_positions(const rc_role *positions, rc_notes *notes, rc_sequences *s,
                                rc_error *err);

/* Refuses a runner's file, unless it holds every token in order. */
rc_status rc_ids_check_tokens(const rc_role *tokens, rc_pool *pool, const rc_sequences *s,
                              rc_error *err);

#endif
