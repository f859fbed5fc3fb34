/* The transport for ranks that all share one process and one device. */
#ifndef RC_ENGINE_IN_PROCESS_H
#define RC_ENGINE_IN_PROCESS_H

#include "reference/engine/transport.h"

/* Transfers are copies on the device. It refuses what would hang a real transport: a message with
 * no partner, or with a partner of another size. */
typedef struct {
    rc_transport transport;
    rc_device *device;
} rc_in_process;

rc_in_process rc_in_process_make(rc_device *device, int64_t ranks);

#endif
