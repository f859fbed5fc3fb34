/* A user's tensors that hide pairs: dense masks, holes in a mask of keys, and lists of keys. */
#ifndef RC_FORMATS_USER_MASKS_H
#define RC_FORMATS_USER_MASKS_H

#include "conformance/formats/user/borders.h"

/* Needs only the sides' samples and length. */
rc_status rc_user_masks_check_shapes(const rc_user_files *files, int64_t heads,
                                     const rc_sequences *queries, const rc_sequences *keys,
                                     rc_error *err);

/* Changes the keys that such tensors give another default, or take the place of. */
rc_status rc_user_masks_set_keys(const rc_user_files *files, json_t *keys, rc_error *err);

/* Gives the case its given masks, which live in the notes' pool. */
rc_status rc_user_masks_read(const rc_user_files *files, const rc_sequences *queries,
                             const rc_sequences *keys, rc_notes *notes, rc_case *c, rc_error *err);

#endif
