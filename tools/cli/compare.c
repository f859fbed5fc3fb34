#include "conformance/protocol/manifest.h"
#include "conformance/suite/comparison.h"
#include "tools/cli/conclusion.h"
#include "tools/cli/tensor_files.h"
#include "tools/cli/terminal.h"

#include <omp.h>

/* The rounding that is allowed when the ring's size is not given. */
enum { UNSAID_RANKS = 8 };

/* With no word on the layout, one rank holds all, so that no place is made up. */
static bool says_layout(json_t *keys) {
    if (json_object_get(keys, "ranks") || json_object_get(keys, "layout") ||
        json_object_get(keys, "ulysses"))
        return true;
    json_object_update_new(
        keys, json_pack("{si ss ss}", "ranks", 1, "layout", "contiguous", "uneven", "split"));
    return false;
}

static rc_status compare(cli_options *options, cli_outcome *outcome, rc_error *err) {
    double start = omp_get_wtime();
    if (!options->in || !options->got)
        return RC_FAIL(err, RC_INVALID, "compare needs %s FILE", options->in ? "--got" : "--in");
    json_t *keys = options->selection.overrides;
    rc_user_tensors user;
    rc_comparison comparison = {&user.c, cli_options_rules(options, rc_rules_for_runners),
                                .fewest_ranks = says_layout(keys) ? 1 : UNSAID_RANKS};
    comparison.rules.narrow_scaling = !options->wide_scores;
    RC_TRY(cli_read_tensors(options, stdout, &user, err));
    comparison.rules.forward_only |= !user.packed.data[RC_DOUT];
    comparison.tensors = user.packed;

    const rc_entry entry = {rc_path_name(options->got), .c = user.c};
    rc_result result;
    cli_progress_show(0, 1, entry.name);
    rc_status status = rc_compare(&comparison, &result, err);
    cli_progress_clear();
    if (status != RC_OK)
        return RC_FAIL(err, status, "%s: %s", options->in, err->message);
    double seconds = omp_get_wtime() - start;
    cli_results results = {.command = cli_compare.name, .options = options, .outcome = outcome};
    if (result.verdict == RC_VERDICT_PASS)
        cli_results_print_pass(&entry, CLI_FILES, &result, seconds, rc_dtype_names[user.c.dtype]);
    RC_TRY(cli_results_add(&results, &entry, CLI_FILES, &result, seconds, err));
    cli_conclude(&results, seconds);
    return RC_OK;
}

const cli_command cli_compare = {
    .name = "compare",
    .summary = "Judge your own unsharded results for your own tensors.",
    .usage = "--in FILE --got FILE [FLAGS]",
    .help =
        "--in is as for reference. --got holds out, any lse, and with dout also dq, dk and dv.\n"
        "They may be one file. A tensor that is not read, and could matter, is an error.\n"
        "The dtype is that of q. Give the mask's flags and --scale as the step had them; with\n"
        "--ranks and --layout, a failure names ranks and is tested for causes in the "
        "layout.\n\n" CLI_TENSOR_FILES_HELP
        "  --wide-scores      the scale was applied to fp32 scores, not to q or k\n" CLI_JSON_HELP,
    .example = "--in qkv.safetensors --got results.safetensors --ranks 4 --layout zigzag",
    .takes = TAKES_CASE | TAKES_IN | TAKES_GOT | TAKES_JSON | TAKES_RULES,
    .json_key = "results",
    .run = compare,
};
