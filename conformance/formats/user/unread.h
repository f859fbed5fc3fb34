/* The tensors of a user's files that are not read: which they are, and whether they could matter.
 */
#ifndef RC_FORMATS_USER_UNREAD_H
#define RC_FORMATS_USER_UNREAD_H

#include "conformance/formats/user/tensors.h"

/* A note for each file and reason, with every name. */
rc_status rc_unread_list(const rc_user_files *files, rc_notes *notes, rc_error *err);

/* RC_INVALID if one could change the answer. `user` has all but its values. */
rc_status rc_unread_check(const rc_user_request *request, const rc_user_files *files,
                          const rc_user_tensors *user, rc_error *err);

#endif
