#include "conformance/files/user_tensors.h"
#include "reference/exact/attention.h"
#include "tools/cli/commands.h"

#include <inttypes.h>

static rc_status reference(cli_options *options, cli_outcome *outcome, rc_error *err) {
    (void)outcome;
    if (!options->in || !options->out)
        return RC_FAIL(err, RC_INVALID, "reference needs %s FILE", options->in ? "--out" : "--in");
    rc_user_tensors user;
    RC_TRY(rc_user_tensors_read(options->in, options->selection.overrides, &options->pool, &user,
                                err));
    if (*user.doubt.message)
        fprintf(stderr, "note: %s\n", user.doubt.message);
    RC_TRY(rc_exact_attention(&user.c, &user.packed, NULL, err));
    RC_TRY(rc_user_tensors_write(options->out, &user, err));
    const char *gradients =
        user.c.sinks ? "out, lse, dq, dk, dv and dsinks" : "out, lse, dq, dk and dv";
    /* Not on stdout, which --out may name. */
    fprintf(stderr,
            "wrote %s: %" PRId64 " tokens, %" PRId64 " rows of padding, %" PRId64
            " sequences, %" PRId64 " heads (%" PRId64 " KV) of %" PRId64 "\n",
            user.packed.data[RC_DOUT] ? gradients : "out and lse", user.packed.rows,
            user.batch.samples * user.batch.length - user.packed.rows, user.c.sequences,
            user.c.heads, user.c.kv_heads, user.c.head_dim);
    return RC_OK;
}

const cli_command cli_reference = {
    .name = "reference",
    .summary = "Compute fp64 ground truth for your own unsharded tensors.",
    .usage = "--in FILE --out FILE [FLAGS]",
    .help =
        "Both files are safetensors. --in holds q, k, v and, for gradients, dout, as\n"
        "[rows, heads, dim] or [batch, length, heads, dim]. Sequences come from --lengths, else\n"
        "from a tensor cu_seqlens or attention_mask. --out gets out, lse, dq, dk and dv in F64.\n"
        "k and v may have other rows (cu_seqlens_k), and a tensor sinks turns sinks on.\n"
        "Of the case flags, the mask's, --scale and --softcap matter here.\n",
    .example = "--in qkv.safetensors --out truth.safetensors --window 255,0",
    .takes = TAKES_CASE | TAKES_IN | TAKES_OUT,
    .run = reference,
};
