#include "reference/problem/packing.h"

#include <string.h>

void rc_batch_copy_lse(const rc_batch *batch, rc_packing direction, void *padded, void *packed,
                       int64_t heads, size_t element_bytes) {
    char *in_packed = packed;
    for (int64_t head = 0; head < heads; head++)
        for (int64_t sample = 0; sample < batch->samples; sample++) {
            int64_t place = (sample * heads + head) * batch->length;
            char *in_padded = (char *)padded + place * element_bytes;
            size_t bytes = batch->lengths[sample] * element_bytes;
            if (direction == RC_PACK)
                memcpy(in_packed, in_padded, bytes);
            else
                memcpy(in_padded, in_packed, bytes);
            in_packed += bytes;
        }
}
