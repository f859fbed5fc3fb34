#include "conformance/suite/trial.h"
#include "gpu/backends.h"
#include "reference/cpu/backend.h"
#include "tools/cli/backends.h"
#include "tools/cli/conclusion.h"
#include "tools/cli/terminal.h"

#include <omp.h>

/* Without a GPU, the whole suite still checks the GPU code: its small siblings go to the model. */
static const rc_backend *backend_for(const cli_options *options, const rc_backend *chosen,
                                     const rc_entry *entry) {
    rc_error reason;
    bool to_model = cli_backend_is_auto(options->backend) && chosen == &rc_backend_cpu &&
                    options->selection.pattern_count == 0 && entry->small_sibling && !entry->skip &&
                    rc_backend_cuda_model.takes(&entry->c, &reason) == RC_OK;
    return to_model ? &rc_backend_cuda_model : chosen;
}

static rc_status run_entry(cli_results *results, rc_trials *trials, const rc_entry *entry,
                           const rc_backend *backend, rc_error *err) {
    double start = omp_get_wtime();
    rc_implementation ring = rc_implementation_ring(backend);
    rc_description where;
    ring.where = &where;
    rc_result result;
    if (entry->skip)
        rc_result_unjudged(&result, RC_UNAVAILABLE, entry->skip);
    else
        rc_trials_run(trials, &entry->c, &ring, &result);
    double seconds = omp_get_wtime() - start;
    cli_progress_clear();
    /* On hardware, a pass says little unless it says how many GPUs, and whether NCCL. */
    if (result.verdict == RC_VERDICT_PASS)
        cli_results_print_pass(entry, backend->name, &result, seconds,
                               cli_backend_is_gpu(backend) ? where : NULL);
    return cli_results_add(results, entry, backend->name, &result, seconds, err);
}

static rc_status run(cli_options *options, cli_outcome *outcome, rc_error *err) {
    double start = omp_get_wtime();
    rc_suite suite;
    const rc_backend *chosen;
    options->selection.bytes = rc_ring_trials_bytes;
    RC_TRY(rc_suite_select(&options->selection, &options->pool, &suite, err));
    RC_TRY(cli_backend_choose(options->backend, options->kernel, "", &chosen, err));
    cli_results_print_duplicates(&suite);

    cli_results results = {.command = cli_run.name, .options = options, .outcome = outcome};
    rc_trials trials = {.rules = cli_options_rules(options, (rc_rules){0})};
    rc_status status = RC_OK;
    for (int64_t i = 0; i < suite.count && status == RC_OK; i++) {
        const rc_entry *entry = &suite.entries[i];
        cli_progress_show(i, suite.count, entry->name);
        const cli_backends checked = cli_backends_to_check(backend_for(options, chosen, entry));
        for (int b = 0; b < checked.count && status == RC_OK; b++)
            status = run_entry(&results, &trials, entry, checked.each[b], err);
    }
    rc_trials_free(&trials);
    RC_TRY(status);
    cli_conclude(&results, omp_get_wtime() - start);
    return RC_OK;
}

const cli_command cli_run = {
    .name = "run",
    .summary = "Check ringcheck's own ring against the reference.",
    .usage = "[PATTERN...] [FLAGS]",
    .help =
        "A PATTERN is a glob over fixture names, or the path of a case file. Case flags override\n"
        "that key in every fixture; --lengths with no PATTERN is one case of its own.\n\n"
        "  --backend NAME     auto, cpu, cuda or cuda-model; auto is cuda with a GPU, else cpu\n"
        "  --kernel FAMILY    one family of GPU kernels, not each that the GPU "
        "runs\n" CLI_LIMITS_HELP CLI_JSON_HELP,
    .example = "--lengths 2999 --ranks 4 --uneven chunk",
    .takes = TAKES_PATTERNS | TAKES_CASE | TAKES_LIMITS | TAKES_BACKEND | TAKES_KERNEL |
             TAKES_JSON | TAKES_RULES | TAKES_GATE,
    .json_key = "results",
    .run = run,
};
