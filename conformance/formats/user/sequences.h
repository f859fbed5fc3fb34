/* Where the sequences lie in a user's tensors: one answer from all that speaks of it. */
#ifndef RC_FORMATS_USER_SEQUENCES_H
#define RC_FORMATS_USER_SEQUENCES_H

#include "conformance/formats/user/borders.h"

/* On entry both have their shape, and the user's own lengths or NULL. On success their lengths
 * cover their tokens. What is new lives in the pool of the notes. */
rc_status rc_sequences_find(const rc_user_files *files, rc_notes *notes, rc_sequences *queries,
                            rc_sequences *keys, rc_error *err);

#endif
