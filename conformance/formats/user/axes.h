/* The order of the axes in a user's tensors. */
#ifndef RC_FORMATS_USER_AXES_H
#define RC_FORMATS_USER_AXES_H

#include "conformance/formats/user/borders.h"

/* b is the batch, s the sequence, h the heads and d the channels. */
typedef enum { RC_BSHD, RC_BHSD, RC_SBHD, RC_ORDERS, RC_PACKED = RC_ORDERS } rc_order;

typedef struct {
    int64_t samples, length, heads, channels;
} rc_sizes;

/* "batch, length, heads, dim" and the like. */
const char *rc_order_words(rc_order order);

/* Between sizes and a stored shape, which has three axes if packed and else four. */
rc_sizes rc_order_sizes(rc_order order, const rc_stored_tensor *t);
rc_stored_tensor rc_order_shape(rc_order order, rc_sizes sizes);

/* The elements between neighbours along each axis. */
rc_sizes rc_order_strides(rc_order order, rc_sizes sizes);

/* Refuses a key of the case that contradicts the size of its axis. */
rc_status rc_order_check_key(const json_t *keys, const char *key, int64_t size, rc_error *err);

/* Finds the order of q and k, which have as many axes, and their sequences under it. An order in
 * doubt is RC_INVALID. */
rc_status rc_order_find(const rc_user_request *request, const rc_user_files *files, rc_notes *notes,
                        rc_order *order, rc_sequences *queries, rc_sequences *keys, rc_error *err);

#endif
