#include "reference/exact/attention.h"
#include "tools/cli/commands.h"
#include "tools/cli/tensor_files.h"

#include <inttypes.h>

static rc_status reference(cli_options *options, cli_outcome *outcome, rc_error *err) {
    (void)outcome;
    if (!options->in || !options->out)
        return RC_FAIL(err, RC_INVALID, "reference needs %s FILE", options->in ? "--out" : "--in");
    rc_user_tensors user;
    /* Nothing goes to stdout, which --out may name. */
    RC_TRY(cli_read_tensors(options, stderr, &user, err));
    RC_TRY(rc_exact_attention(&user.c, &user.packed, err));
    RC_TRY(rc_user_tensors_write(options->out, &user, err));
    const char *gradients =
        user.c.sinks ? "out, lse, dq, dk, dv and dsinks" : "out, lse, dq, dk and dv";
    fprintf(stderr,
            "wrote %s: %" PRId64 " tokens, %" PRId64 " rows of padding, %" PRId64
            " sequences, %" PRId64 " heads (%" PRId64 " KV) of %" PRId64 "\n",
            user.packed.data[RC_DOUT] ? gradients : "out and lse", user.packed.rows,
            rc_sequences_places(&user.queries) - user.packed.rows, user.c.sequences, user.c.heads,
            user.c.kv_heads, user.c.head_dim);
    return RC_OK;
}

const cli_command cli_reference = {
    .name = "reference",
    .summary = "Compute fp64 ground truth for your own unsharded tensors.",
    .usage = "--in FILE --out FILE [FLAGS]",
    .help =
        "Both files are safetensors. --in holds q, k, v and, for gradients, dout, as\n"
        "[rows, heads, dim] or [batch, length, heads, dim]. Sequences come from --lengths, or "
        "from\n"
        "the tensors cu_seqlens, seqlens, position_ids, segment_ids and attention_mask.\n"
        "A tensor attn_mask or key_indices narrows the mask.\n"
        "k and v may have other rows (cu_seqlens_k), and a tensor sinks turns sinks on. A tensor\n"
        "that is not read, and could matter, is an error. --out gets out, lse, dq, dk and dv in\n"
        "F64. Of the case flags, the mask's, --scale and --softcap matter "
        "here.\n\n" CLI_TENSOR_FILES_HELP,
    .example = "--in qkv.safetensors --out truth.safetensors --window 255,0",
    .takes = TAKES_CASE | TAKES_IN | TAKES_OUT,
    .run = reference,
};
