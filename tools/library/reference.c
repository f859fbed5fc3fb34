#include "reference/exact/attention.h"
#include "tools/library/boundary.h"

static rc_status reference(const ringcheck_case *c, const ringcheck_tensors *whole, rc_error *err) {
    RC_API_NEEDS(c);
    RC_API_NEEDS(whole);
    rc_tensors t = rc_tensors_whole(&c->c, RC_FP64);
    RC_TRY(rc_api_take_tensors(&c->c, whole, whole->dout ? RC_API_ALL : RC_API_FORWARD, &t, err));
    if (t.dtype != RC_FP64)
        return RC_FAIL(err, RC_INVALID, "the reference takes fp64 tensors, not %s",
                       rc_dtype_names[t.dtype]);
    RC_TRY(rc_exact_check_inputs(&c->c, &t, err));
    return rc_exact_attention(&c->c, &t, err);
}

ringcheck_status ringcheck_reference(const ringcheck_case *c, const ringcheck_tensors *whole,
                                     ringcheck_error *error) {
    rc_error err;
    return rc_api_return(reference(c, whole, &err), &err, error);
}
