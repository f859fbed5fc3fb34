/* A rank's sinks, to and from its device. They are one number per head, so the host does the sums.
 */
#include "reference/engine/rank.h"

#include <math.h>

rc_status rc_rank_set_sinks(const rc_rank *rank, rc_error *err) {
    const rc_case *c = &rank->plan->c;
    rc_pool pool = {0};
    rc_tensors host = rank->tensors;
    const double *sinks = host.data[RC_SINKS];
    size_t bytes = rc_tensor_bytes(c, &host, RC_LSE);
    if (bytes == 0)
        return RC_OK;
    host.data[RC_LSE] = rc_pool_alloc(&pool, 1, bytes);
    if (!host.data[RC_LSE])
        return RC_OUT_OF_MEMORY(err);
    for (int64_t head = 0; head < c->heads; head++)
        for (int64_t row = 0; row < host.rows; row++)
            rc_dtype_convert(rc_tensor_at(c, &host, RC_LSE, row, head), rc_dtype_wide(c->dtype),
                             &sinks[head], RC_FP64, 1);
    rc_status status = rank->device->copy(rank->device, rank->sink_lse, host.data[RC_LSE], bytes,
                                          RC_TO_DEVICE, err);
    rc_pool_free(&pool);
    return status;
}

static rc_status download(const rc_rank *rank, const void *from, rc_pool *pool, double **values,
                          rc_error *err) {
    const rc_case *c = &rank->plan->c;
    int64_t count = c->heads * rank->tensors.rows;
    rc_dtype wide = rc_dtype_wide(c->dtype);
    void *stored = rc_pool_alloc(pool, count, rc_dtype_size(wide));
    *values = rc_pool_alloc(pool, count, sizeof **values);
    if (!stored || !*values)
        return RC_OUT_OF_MEMORY(err);
    if (count > 0)
        RC_TRY(rank->device->copy(rank->device, stored, from, count * rc_dtype_size(wide),
                                  RC_TO_HOST, err));
    rc_dtype_convert(*values, RC_FP64, stored, wide, count);
    return RC_OK;
}

rc_status rc_rank_get_dsinks(const rc_rank *rank, rc_error *err) {
    rc_pool pool = {0};
    const double *sinks = rank->tensors.data[RC_SINKS];
    double *lse, *delta, *dsinks = rank->tensors.data[RC_DSINKS];
    rc_status status = download(rank, rank->tensors.data[RC_LSE], &pool, &lse, err);
    if (status == RC_OK)
        status = download(rank, rank->delta, &pool, &delta, err);
    for (int64_t head = 0, i = 0; status == RC_OK && head < rank->plan->c.heads; head++)
        for (dsinks[head] = 0; i < (head + 1) * rank->tensors.rows; i++)
            dsinks[head] -= exp(sinks[head] - lse[i]) * delta[i];
    rc_pool_free(&pool);
    return status;
}
