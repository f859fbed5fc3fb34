#include "reference/engine/solo.h"

#include "reference/base/integer.h"

#include <stddef.h>
#include <stdio.h>

static rc_device *device_of(rc_cluster *cluster, int32_t rank) {
    (void)rank;
    rc_cluster *host = ((rc_solo *)cluster)->host;
    return host->device(host, 0);
}

static rc_status finish(rc_cluster *cluster, rc_error *err) {
    rc_cluster *host = ((rc_solo *)cluster)->host;
    return host->finish(host, err);
}

/* The absent ranks agree with this one. */
static rc_status gather(rc_transport *transport, uint64_t *words, rc_error *err) {
    (void)err;
    for (int32_t rank = 0; rank < transport->ranks; rank++)
        words[rank] = words[transport->first_local];
    return RC_OK;
}

static rc_status start(rc_transport *transport, const rc_message *messages, int64_t count,
                       rc_error *err) {
    rc_solo *solo = (rc_solo *)((char *)transport - offsetof(rc_solo, transport));
    rc_device *device = device_of(&solo->cluster, 0);
    for (const rc_message *m = messages; m < messages + count; m++)
        for (size_t done = 0; !m->sends && done < m->bytes; done += solo->filler_bytes) {
            size_t bytes = rc_min((int64_t)(m->bytes - done), (int64_t)solo->filler_bytes);
            RC_TRY(device->copy(device, (char *)m->data + done, solo->filler, bytes,
                                RC_WITHIN_DEVICE, err));
        }
    return RC_OK;
}

static rc_status wait(rc_transport *transport, rc_error *err) {
    (void)transport, (void)err;
    return RC_OK;
}

rc_status rc_solo_make(rc_cluster *host, int32_t ranks, int32_t rank, const void *filler,
                       size_t filler_bytes, rc_solo *solo, rc_error *err) {
    *solo = (rc_solo){
        .cluster = {.transport = &solo->transport, .device = device_of, .finish = finish},
        .transport = {ranks, rank, 1, gather, start, wait},
        .host = host,
        .filler_bytes = filler_bytes,
    };
    snprintf(solo->cluster.description, sizeof solo->cluster.description,
             "rank %d of %d, with copies for transfers (%.70s)", rank, ranks, host->description);
    rc_device *device = device_of(&solo->cluster, rank);
    RC_TRY(device->alloc(device, filler_bytes, &solo->filler, err));
    return device->copy(device, solo->filler, filler, filler_bytes, RC_TO_DEVICE, err);
}
