#include "conformance/formats/user/tensors.h"
#include "reference/base/integer.h"
#include "tools/fuzzers/fuzzer.h"

/* Inputs of zeros for the seeds' case: packed, as a batch, and as a batch with padding. */
static const char *const inputs[] = {"packed", "batch", "padded"};

static void write_inputs(int form) {
    static const double zeros[32], mask[] = {0, 0, 1, 1, 1, 1, 1, 1};
    rc_stored_tensor tensors[RC_OUT + 1] = {[RC_SINKS] = {"sinks", "F64", 1, .shape = {2}},
                                            {"attention_mask", "F64", 2, .shape = {2, 4}}};
    const void *const values[] = {zeros, zeros, zeros, zeros, zeros, mask};
    for (rc_tensor t = RC_Q; t < RC_ROW_INPUTS_END; t++) {
        tensors[t] = form == 0 ? rc_order_shape(RC_PACKED, (rc_sizes){1, 6, 2, 2})
                               : rc_order_shape(RC_BSHD, (rc_sizes){2, 2 + form, 2, 2});
        tensors[t].name = rc_tensor_table[t].name;
        tensors[t].type = "F64";
    }
    rc_error err;
    rc_status status =
        rc_safetensors_write(inputs[form], tensors, values, RC_OUT + (form == 2), &err);
    assert(status == RC_OK);
}

static void read_for(const char *path, int form) {
    rc_error err;
    rc_pool pool = {0};
    rc_user_tensors user;
    const rc_user_request request = {inputs[form], path, .forward_only = form > 0,
                                     .keys = json_object()};
    if (fuzzer_accepts(rc_user_tensors_read(&request, &pool, &user, &err), &err, NULL))
        assert(user.packed.data[RC_OUT] && (request.forward_only || user.packed.data[RC_DV]));
    json_decref(request.keys);
    rc_pool_free(&pool);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static bool written;
    const char *path = fuzzer_write("results", data, size);
    for (int form = 0; form < RC_COUNT(inputs); form++) {
        if (!written)
            write_inputs(form);
        read_for(path, form);
    }
    written = true;
    return 0;
}
