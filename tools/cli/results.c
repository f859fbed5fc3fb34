#include "tools/cli/results.h"

#include "conformance/formats/case_json.h"
#include "conformance/protocol/case_file.h"
#include "conformance/results/pictures.h"
#include "conformance/results/result_json.h"
#include "tools/cli/allocation.h"
#include "tools/cli/terminal.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void cli_put_shell_word(FILE *stream, const char *word) {
    bool plain = *word;
    for (const char *letter = word; *letter; letter++)
        plain = plain && (isalnum((unsigned char)*letter) || strchr("-_=.,/+:@{}", *letter));
    /* Braces are plain text unless they hold a list or a range. */
    plain = plain && !(strchr(word, '{') && (strchr(word, ',') || strstr(word, "..")));
    fputs(plain ? " " : " '", stream);
    for (const char *letter = word; *letter; letter++)
        if (*letter == '\'')
            fputs("'\\''", stream);
        else
            fputc(*letter, stream);
    fputs(plain ? "" : "'", stream);
}

static void put_flag(FILE *stream, const char *key, const json_t *value) {
    fputs(json_is_false(value) ? " --no-" : " --", stream);
    for (const char *letter = key; *letter; letter++)
        fputc(*letter == '_' ? '-' : *letter, stream);
    for (size_t i = 0; i < json_array_size(value); i++)
        fprintf(stream, "%c%" JSON_INTEGER_FORMAT, i > 0 ? ',' : ' ',
                json_integer_value(json_array_get(value, i)));
    if (json_is_string(value))
        fprintf(stream, " %s", json_string_value(value));
    else if (json_is_number(value))
        fprintf(stream, " %.17g", json_number_value(value));
}

static void put_case_flags(FILE *stream, const rc_case *c) {
    json_t *keys = rc_case_to_brief_json(c), *value;
    const char *key;
    json_object_foreach(keys, key, value) {
        put_flag(stream, key, value);
    }
    json_decref(keys);
}

/* The caller frees it. */
static char *rerun_command(const cli_results *results, const rc_entry *entry, const char *backend) {
    char *command = NULL;
    size_t length;
    FILE *stream = open_memstream(&command, &length);
    if (!stream)
        return NULL;
    const cli_options *options = results->options;
    fprintf(stream, "ringcheck %s", results->command);
    if (options->folder)
        cli_put_shell_word(stream, options->folder);
    if (entry->pattern)
        cli_put_shell_word(stream, entry->pattern);
    else if (results->spells_cases)
        put_case_flags(stream, &entry->c);
    for (int i = 0; i < options->repeated_count; i++)
        cli_put_shell_word(stream, options->repeated_words[i]);
    if (strcmp(backend, CLI_RUNNER) != 0 && strcmp(backend, CLI_FILES) != 0)
        fprintf(stream, " --backend %s", backend);
    fputs(options->runner ? " --" : "", stream);
    for (char **word = options->runner; word && *word; word++)
        cli_put_shell_word(stream, *word);
    fclose(stream);
    return command;
}

static void print_result(const rc_result_label *label, const rc_result *result) {
    static const char *const words[RC_VERDICTS] = {"SKIP", "PASS",  "REFUSED",     "FAIL",
                                                   "HANG", "CRASH", "INCONCLUSIVE"};
    printf("%s ", words[result->verdict]);
    cli_print_name(stdout, label->name);
    fputs(": ", stdout);
    cli_print_text(stdout, result->message);
    if (rc_verdict_is_failure(result->verdict) && *label->rerun) {
        fputs("\n  rerun    ", stdout);
        cli_print_text(stdout, label->rerun);
    }
    putchar('\n');
}

/* Pictures take tens of kilobytes, too many for each of 10,000 results. */
static bool gets_pictures(const cli_results *results, const rc_result *result) {
    enum { MOST_PICTURED_FAILURES = 32 };
    return results->options->json && (json_array_size(results->outcome->items) == 0 ||
                                      (rc_verdict_is_failure(result->verdict) &&
                                       cli_results_failed(results) <= MOST_PICTURED_FAILURES));
}

/* A ring that is refused a mapping has only its words to show for it. */
static bool ran_out_of_memory(const rc_result *result) {
    rc_error words;
    (void)RC_OUT_OF_MEMORY(&words);
    return result->out_of_memory || cli_allocation_check(&words) != RC_OK ||
           (result->verdict == RC_VERDICT_SKIPPED && strcmp(result->message, words.message) == 0);
}

static void count(cli_results *results, const rc_case *c, const rc_result *result,
                  const json_t *item) {
    bool plain =
        result->verdict != RC_VERDICT_SKIPPED && !result->unreached && !rc_case_has_needs(c);
    results->judged += rc_result_was_judged(item);
    results->unreached += result->unreached;
    results->plain += plain;
    results->plain_refused += plain && result->verdict == RC_VERDICT_REFUSED;
}

rc_status cli_results_add(cli_results *results, const rc_entry *entry, const char *backend,
                          const rc_result *result, double seconds, rc_error *err) {
    if (ran_out_of_memory(result))
        return RC_FAIL(err, RC_UNAVAILABLE,
                       "out of memory in the case %.200s, so it has no verdict; allow more, or use "
                       "fewer tokens or heads",
                       entry->name);
    char *rerun = rerun_command(results, entry, backend);
    if (!rerun)
        return RC_OUT_OF_MEMORY(err);
    const rc_result_label label = {entry->name, backend, rerun, &entry->c, seconds};
    results->counts[result->verdict]++;
    if (result->verdict != RC_VERDICT_PASS && !results->quiet)
        print_result(&label, result);
    json_t *item = rc_result_to_json(&label, result);
    count(results, &entry->c, result, item);
    if (gets_pictures(results, result))
        json_object_set_new(item, "pictures", rc_result_pictures(&entry->c, result));
    int failed = json_array_append_new(results->outcome->items, item);
    free(rerun);
    return failed ? RC_OUT_OF_MEMORY(err) : RC_OK;
}

rc_status cli_results_add_bad_exit(cli_results *results, int64_t ranks, const rc_result *result,
                                   rc_error *err) {
    char name[48];
    snprintf(name, sizeof name, "runner-exit-ranks-%" PRId64, ranks);
    const rc_result_label label = {name, CLI_RUNNER, .rerun = ""};
    cli_progress_clear();
    print_result(&label, result);
    results->bad_exits++;
    return json_array_append_new(results->outcome->items, rc_result_to_json(&label, result)) == 0
               ? RC_OK
               : RC_OUT_OF_MEMORY(err);
}

int64_t cli_results_failed(const cli_results *results) {
    return results->counts[RC_VERDICT_FAIL] + results->counts[RC_VERDICT_HANG] +
           results->counts[RC_VERDICT_CRASH];
}

void cli_results_print_pass(const rc_entry *entry, const char *backend, const rc_result *result,
                            double seconds, const char *where) {
    fputs("PASS ", stdout);
    cli_print_column(entry->name, CLI_NAME_WIDTH);
    printf("%-10s %6" PRId64 " tokens, worst row at %.2f of its bound %6.2f s", backend,
           rc_case_tokens(&entry->c), rc_result_margin(result), seconds);
    if (where)
        printf("  (%s)", where);
    putchar('\n');
    if (*result->message)
        printf("  note     %s\n", result->message);
}

void cli_results_print_duplicates(const rc_suite *suite) {
    if (suite->duplicates > 0)
        printf("duplicates: %" PRId64 " left out, as equal to an earlier case\n",
               suite->duplicates);
}
