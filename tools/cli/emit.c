#include "conformance/protocol/emit.h"
#include "tools/cli/progress.h"
#include "tools/cli/terminal.h"

#include <inttypes.h>

static void print_folder(const rc_manifest *manifest, const char *root, int64_t ranks) {
    int64_t cases = 0;
    for (int64_t i = 0; i < manifest->count; i++)
        cases += rc_entry_runs_on(&manifest->entries[i], ranks);
    cli_print_text(stdout, rc_ranks_folder(root, ranks).text);
    printf(": %" PRId64 " %s, about %.0f MB with the results\n", cases,
           cases == 1 ? "case" : "cases", rc_emit_bytes(manifest, ranks) / 1e6);
}

static rc_status emit(cli_options *options, cli_outcome *outcome, rc_error *err) {
    rc_manifest manifest;
    RC_TRY(cli_select_for_runner(options, &manifest, err));
    cli_progress progress = {{.command = cli_emit.name, .options = options, .outcome = outcome},
                             &manifest};
    const rc_observer observer = cli_progress_observer(&progress);
    RC_TRY(rc_root_prepare(options->folder, rc_emit_bytes(&manifest, 0), err));
    RC_TRY(rc_manifest_report_skips(&manifest, &observer, err));
    for (int64_t ranks = 0; (ranks = rc_manifest_next_ranks(&manifest, ranks)) > 0;) {
        rc_status status = rc_emit_folder(&manifest, options->folder, ranks, &observer, err);
        cli_progress_clear();
        RC_TRY(status);
        print_folder(&manifest, options->folder, ranks);
    }
    if (rc_manifest_next_ranks(&manifest, 0) == 0)
        puts("every case was skipped, so there is nothing to run");
    /* Last, so that check never blames a runner for runs that an interrupt left unwritten. */
    return rc_manifest_write(&manifest, options->folder, err);
}

const cli_command cli_emit = {
    .name = "emit",
    .summary = "Write the runs for a runner on another machine or in a queue.",
    .usage = "DIR [PATTERN...] [FLAGS]",
    .help =
        "Cases are selected as for run. Start your runner on each DIR/ranks-N, with N ranks, and\n"
        "then give DIR to check. Nothing that is in DIR already is replaced.\n\n" CLI_LIMITS_HELP,
    .example = "runs --layout zigzag --max-ranks 4",
    .takes = TAKES_FOLDER | TAKES_PATTERNS | TAKES_CASE | TAKES_LIMITS | TAKES_RULES,
    .run = emit,
};
