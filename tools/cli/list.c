#include "conformance/formats/case_json.h"
#include "conformance/io/text.h"
#include "tools/cli/results.h"
#include "tools/cli/terminal.h"

static rc_status list(cli_options *options, cli_outcome *outcome, rc_error *err) {
    rc_suite suite;
    options->selection.with_slow = true;
    RC_TRY(rc_suite_select(&options->selection, &options->pool, &suite, err));
    for (const rc_entry *entry = suite.entries; entry < suite.entries + suite.count; entry++) {
        cli_print_column(entry->name, CLI_NAME_WIDTH);
        cli_print_text(stdout, entry->guards);
        if (entry->slow)
            fputs(" [slow: runs only when named]", stdout);
        if (entry->skip)
            printf(" [skipped: %s]", entry->skip);
        putchar('\n');
        json_t *item =
            json_pack("{so ss ss sb ss? so}", "name", rc_text_to_json(entry->name), "guards",
                      entry->guards, "source", entry->source, "slow", entry->slow, "skipped",
                      entry->skip, "case", rc_case_to_json(&entry->c));
        if (json_array_append_new(outcome->items, item) != 0)
            return RC_OUT_OF_MEMORY(err);
    }
    return RC_OK;
}

const cli_command cli_list = {
    .name = "list",
    .summary = "Name the fixtures, and what each guards.",
    .usage = "[PATTERN...] [FLAGS]",
    .help = "Patterns and case flags select as they do for run.\n\n" CLI_LIMITS_HELP
            "  --json FILE        write the fixtures with their cases\n",
    .example = "'zigzag-*'",
    .takes = TAKES_PATTERNS | TAKES_CASE | TAKES_LIMITS | TAKES_JSON,
    .json_key = "fixtures",
    .run = list,
};
