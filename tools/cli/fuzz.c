#include "conformance/fuzz/fixture.h"
#include "conformance/fuzz/series.h"
#include "conformance/io/text.h"
#include "conformance/protocol/verify.h"
#include "conformance/results/result_json.h"
#include "reference/base/integer.h"
#include "tools/cli/backends.h"
#include "tools/cli/conclusion.h"
#include "tools/cli/supervision.h"
#include "tools/cli/terminal.h"

#include <inttypes.h>
#include <omp.h>
#include <string.h>

#define FAILURES_FOLDER "ringcheck-failures"

enum {
    DEFAULT_CASES = 100,
    DEFAULT_TOKENS = 1024,
    RING_RANKS = 40,
    RUNNER_RANKS = 8, /* each is a process, and each number of them a start */
    BATCH = 500,      /* bounds the disk that a runner's files take */
    MOST_SHRUNK = 4,
    BYTES_PER_RESULT = 16000,
};

typedef struct {
    cli_results results;
    rc_series series;
    rc_target target;
    const char *backend;
    int64_t cases, done;

    /* The first failure of each way of failing, and its item in the results. */
    rc_failure failures[MOST_SHRUNK];
    json_t *items[MOST_SHRUNK];
    int found, shrunk;
    int64_t unshown;
} campaign;

static bool is_worth_shrinking(const campaign *f, const rc_result *result) {
    for (int i = 0; i < f->found; i++)
        if (rc_results_fail_alike(&f->failures[i].result, result))
            return false;
    return f->found < MOST_SHRUNK;
}

static rc_status take_result(void *context, const rc_entry *entry, const rc_result *result,
                             double seconds, rc_error *err) {
    campaign *f = context;
    bool failed = rc_verdict_is_failure(result->verdict);
    bool is_new = failed && is_worth_shrinking(f, result);
    bool skipped =
        result->verdict == RC_VERDICT_INCONCLUSIVE ||
        (result->verdict == RC_VERDICT_SKIPPED && strcmp(result->message, RC_GAVE_UP) != 0);
    cli_progress_clear();
    f->done++;
    f->unshown += failed && !is_new;
    f->results.quiet = !is_new && !skipped;
    RC_TRY(cli_results_add(&f->results, entry, f->backend, result, seconds, err));
    if (is_new) {
        const json_t *items = f->results.outcome->items;
        f->items[f->found] = json_array_get(items, json_array_size(items) - 1);
        f->failures[f->found++] = (rc_failure){*entry, *result, 0};
    }
    return RC_OK;
}

static rc_status take_bad_exit(void *context, int64_t ranks, const rc_result *result,
                               rc_error *err) {
    return cli_results_add_bad_exit(&((campaign *)context)->results, ranks, result, err);
}

static void show_progress(void *context, const char *activity, const rc_entry *entry) {
    const campaign *f = context;
    (void)activity;
    cli_progress_clear();
    cli_progress_show(f->done, f->cases, entry->name);
}

/* A failure that cannot be shrunk further or saved is still shown, with its keys as flags. */
static rc_status shrink_and_save(campaign *f, rc_failure *failure, json_t *item, rc_pool *pool,
                                 rc_error *err) {
    double start = omp_get_wtime();
    int64_t tokens = rc_case_tokens(&failure->entry.c);
    show_progress(f, "shrinking", &failure->entry);
    if (rc_shrink(&f->target, f->series.pins, pool, failure, err) != RC_OK)
        cli_print_note(NULL, err->message);
    cli_progress_clear();
    rc_path path;
    rc_entry entry = failure->entry;
    if (rc_fixture_save(FAILURES_FOLDER, failure, &path, err) == RC_OK)
        entry.pattern = path.text;
    else
        cli_print_note(NULL, err->message);
    printf("\nshrunk %s from %" PRId64 " tokens to %" PRId64 " in %" PRId64 " tries: %s\n",
           entry.name, tokens, rc_case_tokens(&entry.c), failure->tries,
           entry.pattern ? entry.pattern : "not saved");

    cli_results own = f->results;
    own.outcome = &(cli_outcome){.items = json_array()};
    own.quiet = false;
    rc_status status =
        cli_results_add(&own, &entry, f->backend, &failure->result, omp_get_wtime() - start, err);
    json_object_set(item, "shrunk", json_array_get(own.outcome->items, 0));
    json_object_set_new(item, "fixture", entry.pattern ? json_string(path.text) : json_null());
    json_decref(own.outcome->items);
    return status;
}

static rc_status take_batch(campaign *f, int64_t first, rc_pool *pool, rc_error *err) {
    rc_entry entries[BATCH];
    const rc_suite suite = {entries, rc_min(BATCH, f->cases - first), 0};
    for (int64_t i = 0; i < suite.count; i++) {
        char name[64];
        snprintf(name, sizeof name, "fuzz-%" PRId64 "-%" PRId64, f->series.seed, first + i);
        entries[i] = (rc_entry){rc_text_copy(name, strlen(name), pool), .guards = "", .source = ""};
        RC_TRY(rc_series_draw(&f->series, first + i, pool, &entries[i].c, err));
    }
    const rc_observer observer = {take_result, show_progress, cli_print_note, f, take_bad_exit};
    RC_TRY(rc_target_judge(&f->target, &suite, &observer, err));
    f->results.gave_up = f->target.gave_up;
    /* A runner that never works, or never got to the case, has no smallest failure. */
    for (; f->shrunk < f->found && !f->results.gave_up; f->shrunk++)
        if (!f->failures[f->shrunk].result.unreached)
            RC_TRY(shrink_and_save(f, &f->failures[f->shrunk], f->items[f->shrunk], pool, err));
    return RC_OK;
}

static rc_status take_series(campaign *f, rc_error *err) {
    rc_status status = RC_OK;
    f->done = 0;
    for (int64_t first = 0; first < f->cases && status == RC_OK && !f->results.gave_up;
         first += BATCH) {
        rc_pool pool = {0};
        status = take_batch(f, first, &pool, err);
        rc_pool_free(&pool);
    }
    return status;
}

static rc_status fuzz_runner(campaign *f, const cli_options *options, rc_error *err) {
    if (options->backend || options->kernel)
        return RC_FAIL(err, RC_INVALID, "fuzz takes a backend or a runner, not both");
    f->results.command = cli_verify.name;
    f->backend = CLI_RUNNER;
    f->target.rules = cli_options_rules(options, rc_rules_for_runners);
    RC_TRY(cli_supervision_begin(options, &f->target.runner, err));
    rc_status status = take_series(f, err);
    cli_supervision_end();
    if (status == RC_OK && f->results.gave_up)
        cli_print_giving_up(options->runner);
    return status;
}

static rc_status fuzz_ring(campaign *f, const cli_options *options, rc_error *err) {
    if (options->timeout >= 0 || options->startup_timeout >= 0 || options->exit_timeout >= 0)
        return RC_FAIL(err, RC_INVALID, "timeouts are for a runner, and none is given");
    const rc_backend *chosen;
    RC_TRY(cli_backend_choose(options->backend, options->kernel, "", &chosen, err));
    const cli_backends checked = cli_backends_to_check(chosen);
    f->results.command = cli_run.name;
    rc_status status = RC_OK;
    for (int b = 0; b < checked.count && status == RC_OK; b++) {
        const rc_implementation ring = rc_implementation_ring(checked.each[b]);
        f->target = (rc_target){.rules = cli_options_rules(options, (rc_rules){0}), .ring = &ring};
        f->series.backend = ring.backend;
        f->backend = ring.backend->name;
        status = take_series(f, err);
    }
    return status;
}

static int64_t given_or(int64_t given, int64_t otherwise) {
    return given > 0 ? given : otherwise;
}

static rc_status fuzz(cli_options *options, cli_outcome *outcome, rc_error *err) {
    double start = omp_get_wtime();
    const rc_selection *limits = &options->selection;
    int64_t ranks = given_or(limits->max_ranks, options->runner ? RUNNER_RANKS : RING_RANKS);
    campaign f = {
        .results = {.options = options, .outcome = outcome, .spells_cases = true},
        .series = {.seed = json_integer_value(json_object_get(limits->overrides, "seed")),
                   .max_tokens = rc_min(given_or(limits->max_tokens, DEFAULT_TOKENS), RC_MAX_ROWS),
                   .max_ranks = rc_min(ranks, RC_MAX_RANKS),
                   .pins = limits->overrides},
        .cases = given_or(options->cases, DEFAULT_CASES),
    };
    if (f.series.seed < 0)
        return RC_FAIL(err, RC_INVALID, "seed: %" PRId64 " is out of range; use 0 or more",
                       f.series.seed);
    if (rc_memory_check((double)f.cases * BYTES_PER_RESULT, err) != RC_OK)
        return RC_FAIL(err, RC_UNAVAILABLE,
                       "--cases: %" PRId64
                       " results do not fit in memory; run fewer, under several seeds",
                       f.cases);
    json_object_del(f.series.pins, "seed");
    RC_TRY((options->runner ? fuzz_runner : fuzz_ring)(&f, options, err));
    if (f.unshown > 0)
        printf("\n%" PRId64 " more failed, and are listed by --json\n", f.unshown);
    cli_conclude(&f.results, omp_get_wtime() - start);
    return RC_OK;
}

const cli_command cli_fuzz = {
    .name = "fuzz",
    .summary = "Try seeded random cases; shrink a failure and save it as a fixture.",
    .usage = "[FLAGS] [-- COMMAND...]",
    .help =
        "Checks ringcheck's own ring, or with COMMAND a runner, as verify does. Case flags pin\n"
        "their keys, and --seed fixes the whole series. Failures go to " FAILURES_FOLDER "/.\n\n"
        "  --cases N          how many (100)\n"
        "  --max-tokens N     of a case (1024)\n"
        "  --max-ranks N      of a case (40, or 8 for a runner)\n"
        "  --backend NAME     auto, cpu, cuda or cuda-model\n"
        "  --kernel FAMILY    one family of GPU kernels\n" CLI_TIMEOUTS_HELP CLI_JSON_HELP,
    .example = "--layout zigzag --dtype bf16 -- torchrun --nproc-per-node {ranks} runner.py {dir}",
    .takes = TAKES_SERIES | TAKES_CASE | TAKES_LIMITS | TAKES_BACKEND | TAKES_KERNEL | TAKES_JSON |
             TAKES_RULES | TAKES_GATE | TAKES_RUNNER,
    .json_key = "results",
    .run = fuzz,
};
