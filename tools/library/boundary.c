#include "tools/library/boundary.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

static_assert((int)RINGCHECK_TIMEOUT == (int)RC_TIMEOUT, "the statuses are in one order");
static_assert(RINGCHECK_FP64 - RINGCHECK_BF16 == RC_FP64, "the dtypes are in one order");

const char *ringcheck_version(void) {
    return RINGCHECK_VERSION;
}

ringcheck_status rc_api_return(rc_status status, const rc_error *err, ringcheck_error *error) {
    if (error)
        snprintf(error->message, sizeof error->message, "%s", status == RC_OK ? "" : err->message);
    return (ringcheck_status)status;
}

rc_status rc_api_check_rank(const rc_case *c, int rank, rc_error *err) {
    if (rank < 0 || rank >= c->ranks)
        return RC_FAIL(err, RC_INVALID, "no rank %d: the case has ranks 0 to %" PRId64, rank,
                       c->ranks - 1);
    return RC_OK;
}

rc_status rc_api_take_tensors(const rc_case *c, const ringcheck_tensors *given, unsigned needed,
                              rc_tensors *t, rc_error *err) {
    if (given->dtype < RINGCHECK_BF16 || given->dtype > RINGCHECK_FP64)
        return RC_FAIL(err, RC_INVALID, "the tensors' dtype is %d, which is no ringcheck_dtype",
                       given->dtype);
    if (given->rows != t->rows || given->key_rows != t->key_rows)
        return RC_FAIL(err, RC_INVALID,
                       "the tensors have %" PRId64 " rows and %" PRId64
                       " key_rows, and the case needs %" PRId64 " and %" PRId64,
                       given->rows, given->key_rows, t->rows, t->key_rows);
    t->dtype = (rc_dtype)(given->dtype - RINGCHECK_BF16);
    if (c->sinks != (given->sinks != NULL))
        return RC_FAIL(err, RC_INVALID, "sinks is %s, and the case has \"sinks\": %s",
                       c->sinks ? "NULL" : "given", c->sinks ? "true" : "false");
    const void *data[RC_TENSORS] = {given->q,     given->k,   given->v,     given->dout,
                                    given->sinks, given->out, given->lse,   given->dq,
                                    given->dk,    given->dv,  given->dsinks};
    for (rc_tensor tensor = 0; tensor < RC_TENSORS; tensor++) {
        bool needs = needed >> tensor & 1 && rc_tensor_is_used(c, tensor);
        if (needs && !data[tensor] && rc_tensor_rows(t, tensor) > 0)
            return RC_FAIL(err, RC_INVALID, "%s is NULL", rc_tensor_table[tensor].name);
        t->data[tensor] = needs ? (void *)data[tensor] : NULL;
    }
    return RC_OK;
}

ringcheck_tensors rc_api_show_tensors(const rc_tensors *t) {
    void *const *d = t->data;
    return (ringcheck_tensors){.dtype = (ringcheck_dtype)(RINGCHECK_BF16 + t->dtype),
                               .rows = t->rows,
                               .key_rows = t->key_rows,
                               .q = d[RC_Q],
                               .k = d[RC_K],
                               .v = d[RC_V],
                               .dout = d[RC_DOUT],
                               .out = d[RC_OUT],
                               .lse = d[RC_LSE],
                               .dq = d[RC_DQ],
                               .dk = d[RC_DK],
                               .dv = d[RC_DV],
                               .sinks = d[RC_SINKS],
                               .dsinks = d[RC_DSINKS]};
}
