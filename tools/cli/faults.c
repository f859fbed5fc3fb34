#include "conformance/faults/peer_rules.h"
#include "conformance/faults/registry.h"
#include "conformance/formats/case_json.h"
#include "conformance/io/text.h"
#include "conformance/results/pictures.h"
#include "tools/cli/results.h"
#include "tools/cli/terminal.h"

#include <fnmatch.h>
#include <math.h>

typedef struct {
    int faults, ringcheck, transformer_engine, flash_attention;
} tally;

static bool is_chosen(const rc_selection *selection, const rc_known_fault *fault) {
    bool chosen = selection->pattern_count == 0;
    for (int i = 0; i < selection->pattern_count; i++)
        chosen |= fnmatch(selection->patterns[i], fault->name, 0) == 0;
    return chosen && rc_known_fault_has_case(fault);
}

static rc_status check_patterns(const rc_selection *selection, rc_error *err) {
    for (int i = 0; i < selection->pattern_count; i++) {
        rc_nearest nearest = {.word = selection->patterns[i]};
        bool matched = false;
        for (const rc_known_fault *fault = rc_known_faults; fault->name; fault++)
            if (rc_known_fault_has_case(fault)) {
                matched |= fnmatch(nearest.word, fault->name, 0) == 0;
                rc_nearest_offer(&nearest, fault->name);
            }
        if (!matched)
            return RC_FAIL(err, RC_INVALID, "no fault matches \"%s\"; the nearest is %s",
                           nearest.word, nearest.best);
    }
    return RC_OK;
}

static void print_row(const rc_known_fault *fault, const rc_result *result, rc_peer_catches peers) {
    double excess = rc_result_excess(result);
    cli_print_column(fault->name, CLI_NAME_WIDTH);
    if (result->verdict != RC_VERDICT_FAIL)
        printf("%-21s", "MISSED");
    else if (excess < 1000)
        printf("%5.1f times a limit  ", excess);
    else
        printf("%-21s", "outright");
    printf("%-19s%s\n", peers.transformer_engine ? "caught" : "missed",
           peers.flash_attention ? "caught" : "missed");
}

static rc_status try_fault(const rc_known_fault *fault, cli_options *options, cli_outcome *outcome,
                           tally *t, rc_error *err) {
    const rc_implementation implementation = rc_planted_implementation(&fault->planted);
    rc_case c;
    rc_result result;
    rc_peer_catches peers;
    RC_TRY(rc_known_fault_case(fault, &options->pool, &c, err));
    RC_TRY(rc_peer_rules_apply(&c, &implementation, fault->planted.forward_only, &peers, err));
    rc_planted_judge(&fault->planted, &c, &result);
    cli_progress_clear();
    print_row(fault, &result, peers);
    if (options->selection.pattern_count > 0)
        printf("%s\n\n", result.message);
    bool caught = result.verdict == RC_VERDICT_FAIL;
    t->faults++;
    t->ringcheck += caught;
    t->transformer_engine += peers.transformer_engine;
    t->flash_attention += peers.flash_attention;
    json_t *item =
        json_pack("{ss sb sb sb ss so}", "name", fault->name, "ringcheck", caught,
                  "transformer_engine", peers.transformer_engine, "flash_attention",
                  peers.flash_attention, "message", result.message, "case", rc_case_to_json(&c));
    json_object_set_new(item, "pictures", rc_result_pictures(&c, &result));
    return json_array_append_new(outcome->items, item) == 0 ? RC_OK : RC_OUT_OF_MEMORY(err);
}

static rc_status faults(cli_options *options, cli_outcome *outcome, rc_error *err) {
    RC_TRY(check_patterns(&options->selection, err));
    int count = 0;
    for (const rc_known_fault *fault = rc_known_faults; fault->name; fault++)
        count += is_chosen(&options->selection, fault);
    cli_print_column("fault", CLI_NAME_WIDTH);
    printf("%-21s%-19s%s\n", "ringcheck", "TransformerEngine", "FlashAttention");
    tally t = {0};
    for (const rc_known_fault *fault = rc_known_faults; fault->name; fault++)
        if (is_chosen(&options->selection, fault)) {
            cli_progress_show(t.faults, count, fault->name);
            RC_TRY(try_fault(fault, options, outcome, &t, err));
        }
    printf("\nof %d, ringcheck catches %d, TransformerEngine's rule %d and FlashAttention's %d\n",
           t.faults, t.ringcheck, t.transformer_engine, t.flash_attention);
    outcome->failed = t.ringcheck < t.faults;
    return RC_OK;
}

const cli_command cli_faults = {
    .name = "faults",
    .summary = "Plant known faults in our ring, and show which rules catch them.",
    .usage = "[PATTERN...] [FLAGS]",
    .help =
        "Each fault meets the judge of verify, and the rules of TransformerEngine's and\n"
        "FlashAttention's tests. A PATTERN is a glob over the faults' names, and also shows the\n"
        "diagnosis.\n\n"
        "  --json FILE   write the table\n",
    .example = "'pair-*'",
    .takes = TAKES_PATTERNS | TAKES_JSON,
    .json_key = "faults",
    .run = faults,
};
