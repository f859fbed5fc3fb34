#include "reference/engine/in_process.h"

static int64_t first_of_rank(const rc_message *messages, int64_t count, int32_t rank) {
    int64_t lo = 0, hi = count;
    while (lo < hi) {
        int64_t middle = lo + (hi - lo) / 2;
        if (messages[middle].rank < rank)
            lo = middle + 1;
        else
            hi = middle;
    }
    return lo;
}

/* The other end of messages[index], or NULL. */
static const rc_message *partner_of(const rc_message *messages, int64_t count, int64_t index) {
    const rc_message *m = &messages[index];
    int64_t earlier = 0;
    for (int64_t i = first_of_rank(messages, count, m->rank); i < index; i++)
        earlier += messages[i].peer == m->peer && messages[i].sends == m->sends;
    for (int64_t i = first_of_rank(messages, count, m->peer);
         i < count && messages[i].rank == m->peer; i++)
        if (messages[i].peer == m->rank && messages[i].sends != m->sends && earlier-- == 0)
            return &messages[i];
    return NULL;
}

static rc_status start(rc_transport *transport, const rc_message *messages, int64_t count,
                       rc_error *err) {
    rc_device *device = ((rc_in_process *)transport)->device;
    for (int64_t i = 0; i < count; i++) {
        const rc_message *m = &messages[i], *partner = partner_of(messages, count, i);
        if (!partner)
            return RC_FAIL(err, RC_FAILED, "rank %d would wait for ever to %s rank %d", m->rank,
                           m->sends ? "send to" : "receive from", m->peer);
        if (!m->sends)
            continue;
        if (m->bytes != partner->bytes)
            return RC_FAIL(err, RC_FAILED, "rank %d sends %zu bytes and rank %d waits for %zu",
                           m->rank, m->bytes, m->peer, partner->bytes);
        RC_TRY(device->copy(device, partner->data, m->data, m->bytes, RC_WITHIN_DEVICE, err));
    }
    return RC_OK;
}

/* Every rank is local, so there is nothing to gather. */
static rc_status gather(rc_transport *transport, uint64_t *words, rc_error *err) {
    (void)transport, (void)words, (void)err;
    return RC_OK;
}

/* The copies are already in line on the device. */
static rc_status wait(rc_transport *transport, rc_error *err) {
    (void)transport, (void)err;
    return RC_OK;
}

rc_in_process rc_in_process_make(rc_device *device, int64_t ranks) {
    return (rc_in_process){
        .transport = {.ranks = (int32_t)ranks,
                      .local_ranks = (int32_t)ranks,
                      .gather = gather,
                      .start = start,
                      .wait = wait},
        .device = device,
    };
}
