#include "conformance/io/text.h"
#include "conformance/suite/trial.h"
#include "conformance/workload/timing.h"
#include "reference/base/blas.h"
#include "tools/cli/backends.h"
#include "tools/cli/results.h"
#include "tools/cli/terminal.h"

#include <string.h>

enum { ALL_RANKS = -1 };

static rc_status parse_rank(const char *flag, const rc_backend *backend, int64_t *rank,
                            rc_error *err) {
    const char *rest = flag;
    *rank = ALL_RANKS;
    if (flag && (!rc_text_take_integer(&rest, rank) || *rest || *rank < 0))
        return RC_FAIL(err, RC_INVALID, "--only-rank: \"%s\" is not a whole number from 0", flag);
    if (flag && !backend)
        return RC_FAIL(err, RC_INVALID, "--only-rank needs a ring, and the reference has none");
    return RC_OK;
}

static rc_status measure(const rc_entry *entry, const rc_backend *backend, int64_t rank,
                         rc_timing *timing, rc_error *err) {
    if (entry->skip)
        return RC_FAIL(err, RC_UNAVAILABLE, "%s", entry->skip);
    return rank == ALL_RANKS ? rc_timing_measure(&entry->c, backend, timing, err)
                             : rc_timing_measure_rank(&entry->c, backend, rank, timing, err);
}

static rc_status bench_entry(cli_results *results, const rc_entry *entry, const rc_backend *backend,
                             int64_t rank, rc_error *err) {
    rc_timing timing = {0};
    rc_status status = measure(entry, backend, rank, &timing, err);
    cli_progress_clear();
    rc_result result;
    rc_result_unjudged(&result, status,
                       status == RC_OK ? "timed only; no result was judged" : err->message);
    if (status == RC_OK) {
        cli_print_column(entry->name, CLI_NAME_WIDTH);
        printf("%.6f s  %10.1f GFLOP/s  median of %d%s%s\n", timing.seconds,
               timing.flops / timing.seconds / 1e9, timing.passes, backend ? "; " : "",
               timing.where);
    }
    RC_TRY(cli_results_add(results, entry, backend ? backend->name : "reference", &result,
                           timing.seconds, err));
    const json_t *items = results->outcome->items;
    if (status == RC_OK)
        json_object_set_new(json_array_get(items, json_array_size(items) - 1), "flops",
                            json_real(timing.flops));
    return RC_OK;
}

static rc_status bench(cli_options *options, cli_outcome *outcome, rc_error *err) {
    rc_selection *selection = &options->selection;
    if (selection->pattern_count == 0 && !json_object_get(selection->overrides, "lengths"))
        json_object_set_new(selection->overrides, "lengths", json_integer(2999));
    bool reference = options->backend && strcmp(options->backend, "reference") == 0;
    selection->bytes = reference            ? rc_timing_reference_bytes
                       : options->only_rank ? rc_ring_bytes
                                            : rc_timing_ring_bytes;
    rc_suite suite;
    RC_TRY(rc_suite_select(selection, &options->pool, &suite, err));
    const rc_backend *backend = NULL;
    if (reference && options->kernel)
        return RC_FAIL(err, RC_INVALID, "--kernel needs a GPU's ring, and the reference has none");
    if (reference)
        printf("backend: reference (%d threads, %s)\n", rc_blas_threads(), rc_blas_description());
    else
        RC_TRY(cli_backend_choose(options->backend, options->kernel, "reference, ", &backend, err));

    int64_t rank;
    RC_TRY(parse_rank(options->only_rank, backend, &rank, err));

    cli_results results = {.command = cli_bench.name, .options = options, .outcome = outcome};
    for (int64_t i = 0; i < suite.count; i++) {
        cli_progress_show(i, suite.count, suite.entries[i].name);
        RC_TRY(bench_entry(&results, &suite.entries[i], backend, rank, err));
    }
    outcome->failed = cli_results_failed(&results) > 0;
    return RC_OK;
}

const cli_command cli_bench = {
    .name = "bench",
    .summary = "Time one forward plus backward pass.",
    .usage = "[PATTERN...] [FLAGS]",
    .help = "Cases are selected as for run; with no PATTERN and no --lengths, the length is 2999.\n"
            "GFLOP/s counts visible pairs only, and both passes as 3.5 forwards.\n\n"
            "  --backend reference|auto|cpu|cuda|cuda-model\n"
            "  --kernel FAMILY    mma, hopper or deterministic, and not the GPU's fastest\n"
            "  --only-rank N      that rank's schedule alone, with copies in place of "
            "transfers\n" CLI_LIMITS_HELP CLI_JSON_HELP,
    .example = "--backend reference --lengths 2999 --heads 8 --head-dim 128",
    .takes = TAKES_PATTERNS | TAKES_CASE | TAKES_LIMITS | TAKES_BACKEND | TAKES_KERNEL |
             TAKES_ONLY_RANK | TAKES_JSON,
    .json_key = "results",
    .run = bench,
};
