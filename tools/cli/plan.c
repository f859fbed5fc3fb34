#include "conformance/io/text.h"
#include "conformance/results/pictures.h"
#include "conformance/workload/holdings.h"
#include "conformance/workload/summary.h"
#include "reference/base/integer.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"

#include <inttypes.h>

enum { MOST_RANKS = 16, MOST_STEPS = 8, MOST_OFFSETS = 6, MOST_RUNS = 4 };

/* Of too many ranks or steps, a table shows the first and the last few. */
static int32_t next_shown(int32_t index, int64_t count, int32_t most) {
    return count > most && index + 1 == most / 2 ? (int32_t)count - most / 2 + 1 : index + 1;
}

/* Ends a rank's line, and gives the next rank to show. */
static int32_t end_line(int32_t rank, int64_t ranks) {
    int32_t next = next_shown(rank, ranks, MOST_RANKS);
    puts(next > rank + 1 ? "\n   ..." : "");
    return next;
}

static void print_amount(double amount) {
    static const char prefixes[] = " kMGTPEZ";
    int power = 0;
    for (double least = 1e5; amount >= least && prefixes[power + 1]; least = 999.5, power++)
        amount /= 1000;
    if (power == 0)
        printf(" %8.0f", amount);
    else
        printf(" %7.3g%c", amount, prefixes[power]);
}

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static double number_of(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static void print_row_counts(const json_t *rows) {
    size_t count = json_array_size(rows);
    for (size_t rank = 0, runs = 0, same; rank < count; rank += same) {
        const json_t *value = json_array_get(rows, rank);
        for (same = 1; json_equal(json_array_get(rows, rank + same), value);)
            same++;
        if (runs++ == MOST_RUNS) {
            fputs(", ...", stdout);
            return;
        }
        printf("%s%" JSON_INTEGER_FORMAT, rank > 0 ? ", " : "", json_integer_value(value));
        if (same > 1)
            printf(" x %zu", same);
    }
}

static void print_choices(const rc_case *c, const json_t *choices) {
    if (json_array_size(choices) == 0)
        return;
    if (c->sequences == 1 && !c->kv_lengths)
        printf("\n%" PRId64 " does not divide", c->lengths[0]);
    else
        printf("\nNot every length divides");
    printf(" into %" PRId64 " equal pieces%s. The choices:\n"
           "  --uneven  padding  imbalance  rows by rank\n",
           rc_case_pieces(c), c->ulysses > 1 ? " and their Ulysses parts" : "");
    for (size_t i = 0; i < json_array_size(choices); i++) {
        const json_t *choice = json_array_get(choices, i);
        printf("  %-7s %9.0f", text_of(choice, "uneven"), number_of(choice, "padding"));
        if (json_object_get(choice, "imbalance"))
            printf(" %10.3f  ", number_of(choice, "imbalance"));
        print_row_counts(json_object_get(choice, "rows"));
        putchar('\n');
    }
}

/* Returns the width. */
static int print_runs(const rc_shard *shard) {
    int width = 0;
    for (int64_t row = 0, runs = 0; row < shard->rows; runs++) {
        const rc_holding h = rc_holding_at(shard, row);
        width += printf("%s", row > 0 ? ", " : "");
        if (runs == MOST_RUNS)
            return width + printf("...");
        if (h.first == RC_PADDING)
            width += printf("%" PRId64 " pad", h.rows);
        else if (h.rows == 1)
            width += printf("%" PRId64, h.first);
        else
            width += printf("%" PRId64 "..%" PRId64, h.first, h.first + (h.rows - 1) * h.stride);
        width += h.stride > 1 ? printf(" by %" PRId64, h.stride) : 0;
        row += h.rows;
    }
    return width;
}

static rc_status print_holdings(const rc_plan *plan, bool of_keys, rc_pool *pool, rc_error *err) {
    enum { RUNS_WIDTH = 40 };
    const rc_case *c = &plan->c;
    int64_t count = rc_min(c->sequences + 1, MOST_OFFSETS);
    const int64_t *offsets = rc_holdings_offsets(c, of_keys, count, pool);
    if (!offsets)
        return RC_OUT_OF_MEMORY(err);
    printf("\n  rank       rows  padding  %-*s %s\n", RUNS_WIDTH, of_keys ? "keys" : "tokens",
           of_keys ? "kv_cu_seqlens" : "cu_seqlens");
    for (int32_t rank = 0; rank < c->ranks; rank = end_line(rank, c->ranks)) {
        const rc_shard *shard = rc_tensor_shard(&plan->layout, of_keys ? RC_K : RC_Q, rank);
        printf("%6d %10" PRId64 " %8" PRId64 "  ", rank, shard->rows, rc_holdings_padding(shard));
        int width = print_runs(shard);
        printf("%*s 0", (int)rc_max(RUNS_WIDTH - width, 1), "");
        for (int64_t s = 1; s < count; s++)
            printf(", %" PRId64, offsets[rank * count + s]);
        if (count <= c->sequences)
            printf("%s%" PRId64, count < c->sequences ? ", ..., " : ", ", shard->rows);
    }
    return RC_OK;
}

typedef double cell(const rc_workload *w, int32_t rank, int32_t step);

static double forward_bytes(const rc_workload *w, int32_t rank, int32_t step) {
    return (double)rc_workload_bytes(w, RC_FORWARD, rank, step);
}

static double backward_bytes(const rc_workload *w, int32_t rank, int32_t step) {
    return (double)rc_workload_bytes(w, RC_BACKWARD, rank, step);
}

static void print_steps(const rc_workload *w, const char *title, int32_t steps, cell *amount) {
    int32_t most = steps > MOST_STEPS + 1 ? MOST_STEPS : steps;
    printf("\n%s, by step\n  rank      all", title);
    for (int32_t step = 0, last = -1; step < steps; step = next_shown(last = step, steps, most))
        printf("%s %8d", step > last + 1 ? " ..." : "", step);
    putchar('\n');
    for (int32_t rank = 0; rank < w->plan.c.ranks; rank = end_line(rank, w->plan.c.ranks)) {
        printf("%6d", rank);
        print_amount(amount(w, rank, RC_ALL_STEPS));
        for (int32_t step = 0, last = -1; step < steps;
             step = next_shown(last = step, steps, most)) {
            fputs(step > last + 1 ? " ..." : "", stdout);
            print_amount(amount(w, rank, step));
        }
    }
}

static rc_status print_plan(const char *name, const rc_workload *w, const json_t *totals,
                            rc_pool *pool, rc_error *err) {
    const rc_case *c = &w->plan.c;
    const json_t *keys = json_object_get(totals, "case");
    cli_print_name(stdout, name);
    printf(": %" PRId64 " tokens in %" PRId64 " sequence%s, on %" PRId64
           " rank%s; layout %s, scope %s, uneven %s\n",
           rc_case_tokens(c), c->sequences, c->sequences > 1 ? "s" : "", c->ranks,
           c->ranks > 1 ? "s" : "", text_of(keys, "layout"), text_of(keys, "scope"),
           text_of(keys, "uneven"));
    printf("padding    %.0f, for %" PRId64 " rows in all\n", number_of(totals, "padding"),
           rc_case_rows(c));
    printf("imbalance  the busiest rank has %.3f times the mean work; %.3f if each step waits for "
           "its busiest\n",
           w->imbalance, w->step_imbalance);
    print_choices(c, json_object_get(totals, "choices"));
    RC_TRY(print_holdings(&w->plan, false, pool, err));
    if (c->kv_lengths)
        RC_TRY(print_holdings(&w->plan, true, pool, err));
    print_steps(w, "Query-key pairs in all heads", w->plan.steps, rc_workload_pairs);
    print_steps(w, "Bytes sent in the forward", w->plan.steps, forward_bytes);
    print_steps(w, "Bytes sent in the backward", w->plan.steps + 1, backward_bytes);
    return RC_OK;
}

static rc_status plan_entry(const rc_entry *entry, bool for_json, json_t *items, rc_pool *pool,
                            rc_error *err) {
    rc_workload w;
    json_t *totals = NULL;
    RC_TRY(rc_workload_make(&entry->c, pool, &w, err));
    rc_status status = rc_summary_totals(&w, &totals, err);
    json_object_set_new(totals, "name", rc_text_to_json(entry->name));
    json_array_append_new(items, totals);
    RC_TRY(status);
    RC_TRY(print_plan(entry->name, &w, totals, pool, err));
    if (!for_json)
        return RC_OK;
    if (json_object_set_new(totals, "mask", rc_mask_picture(&w.plan)) != 0)
        return RC_OUT_OF_MEMORY(err);
    return rc_summary_add_ranks(&w, totals, err);
}

static rc_status plan(cli_options *options, cli_outcome *outcome, rc_error *err) {
    const rc_selection *selection = &options->selection;
    if (selection->pattern_count == 0 && !json_object_get(selection->overrides, "lengths"))
        return RC_FAIL(err, RC_INVALID, "plan needs --lengths, a fixture or a case file");
    rc_suite suite;
    RC_TRY(rc_suite_select(selection, &options->pool, &suite, err));
    rc_status status = RC_OK;
    for (int64_t i = 0; i < suite.count && status == RC_OK; i++) {
        const rc_entry *entry = &suite.entries[i];
        rc_pool pool = {0};
        fputs(i > 0 ? "\n" : "", stdout);
        if (entry->skip)
            printf("SKIP %s: %s\n", entry->name, entry->skip);
        else
            status = plan_entry(entry, options->json, outcome->items, &pool, err);
        rc_pool_free(&pool);
    }
    return status;
}

const cli_command cli_plan = {
    .name = "plan",
    .summary = "Show who holds which token, the padding, and work and bytes per rank and step.",
    .usage = "[PATTERN...] [FLAGS]",
    .help = "Takes --lengths, or cases as run does. At step s, rank r has the keys of rank r - s.\n"
            "The tables leave out the middle of many ranks, steps or sequences.\n\n"
            "  --json FILE        write the whole plan\n",
    .example = "--lengths 2999 --ranks 4",
    .takes = TAKES_PATTERNS | TAKES_CASE | TAKES_JSON,
    .json_key = "plans",
    .run = plan,
};
