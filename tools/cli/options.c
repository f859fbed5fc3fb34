#include "tools/cli/options.h"

#include "conformance/formats/case_json.h"
#include "conformance/io/text.h"
#include "conformance/results/expected.h"
#include "reference/base/integer.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
    TEXT,
    LIST,
    COUNT,
    COUNT_OR_0,
    SECONDS,
    SECONDS_OR_0,
    SWITCH,
    SUMS,
    SCORES
} flag_type;

typedef struct {
    const char *key;
    size_t offset; /* in cli_options */
    unsigned group;
    flag_type type;
    bool repeated; /* in a rerun command */
} flag;

static const flag flags[] = {
    {"backend", offsetof(cli_options, backend), TAKES_BACKEND, TEXT, false},
    {"kernel", offsetof(cli_options, kernel), TAKES_KERNEL, TEXT, false},
    {"only_rank", offsetof(cli_options, only_rank), TAKES_ONLY_RANK, TEXT, true},
    {"json", offsetof(cli_options, json), TAKES_JSON, TEXT, false},
    {"junit", offsetof(cli_options, junit), TAKES_JUNIT, TEXT, false},
    {"in", offsetof(cli_options, in), TAKES_IN, TEXT, true},
    {"axes", offsetof(cli_options, axes), TAKES_IN, TEXT, true},
    {"names", offsetof(cli_options, names), TAKES_IN, LIST, true},
    {"ignore", offsetof(cli_options, ignore), TAKES_IN, LIST, true},
    {"out", offsetof(cli_options, out), TAKES_OUT, TEXT, false},
    {"got", offsetof(cli_options, got), TAKES_GOT, TEXT, true},
    {"wide_scores", offsetof(cli_options, wide_scores), TAKES_GOT, SWITCH, true},
    {"max_ranks", offsetof(cli_options, selection.max_ranks), TAKES_LIMITS, COUNT, false},
    {"max_tokens", offsetof(cli_options, selection.max_tokens), TAKES_LIMITS, COUNT, false},
    {"forward_only", offsetof(cli_options, forward_only), TAKES_RULES, SWITCH, true},
    {"accumulate", offsetof(cli_options, sums), TAKES_RULES, SUMS, true},
    {"scores", offsetof(cli_options, scores), TAKES_RULES, SCORES, true},
    {"expect", offsetof(cli_options, expect), TAKES_GATE, TEXT, false},
    {"min_judged", offsetof(cli_options, min_judged), TAKES_GATE, COUNT_OR_0, false},
    {"cases", offsetof(cli_options, cases), TAKES_SERIES, COUNT, false},
    {"keep", offsetof(cli_options, keep), TAKES_KEEP, TEXT, false},
    {"timeout", offsetof(cli_options, timeout), TAKES_RUNNER, SECONDS, true},
    {"startup_timeout", offsetof(cli_options, startup_timeout), TAKES_RUNNER, SECONDS_OR_0, true},
    {"exit_timeout", offsetof(cli_options, exit_timeout), TAKES_RUNNER, SECONDS, true},
};

typedef struct {
    char **next, **end;
    unsigned takes;
    cli_options *options;
} parser;

typedef struct {
    char text[64];
} flag_name;

static flag_name respelt(const char *word, size_t length, char from, char to) {
    flag_name name = {{0}};
    for (size_t i = 0; i < length && i + 1 < sizeof name.text; i++)
        name.text[i] = (char)(word[i] == from ? to : word[i]);
    return name;
}

static rc_status refuse_unknown(const parser *p, const char *word, const char *key, rc_error *err) {
    rc_nearest nearest = {.word = key};
    rc_nearest_offer(&nearest, "help");
    for (int i = 0; i < RC_COUNT(flags); i++)
        if (p->takes & flags[i].group)
            rc_nearest_offer(&nearest, flags[i].key);
    for (const rc_key *known = rc_keys; p->takes & TAKES_CASE && known->name; known++)
        rc_nearest_offer(&nearest, known->name);
    return RC_FAIL(
        err, RC_INVALID, "unknown flag %.*s; the nearest that this command takes is --%s",
        (int)strcspn(word, "="), word, respelt(nearest.best, strlen(nearest.best), '_', '-').text);
}

static rc_status take_value(parser *p, const char *word, const char **value, rc_error *err) {
    if (strchr(word, '='))
        *value = strchr(word, '=') + 1;
    else if (p->next < p->end && strncmp(*p->next, "--", 2) != 0)
        *value = *p->next++;
    else
        return RC_FAIL(err, RC_INVALID, "%s needs a value", word);
    return RC_OK;
}

static bool next_is_boolean(const parser *p) {
    return p->next < p->end &&
           (strcasecmp(*p->next, "true") == 0 || strcasecmp(*p->next, "false") == 0);
}

/* From `first` up to the parser's place. */
static void repeat_words(const parser *p, char **first) {
    while (first < p->next)
        p->options->repeated_words[p->options->repeated_count++] = *first++;
}

static bool is_boolean_key(const char *name) {
    return rc_key_named(name) && rc_key_named(name)->type == RC_KEY_BOOLEAN;
}

static rc_status parse_case_flag(parser *p, const char *word, const char *key, bool negated,
                                 rc_error *err) {
    char **first = p->next - 1;
    const char *value = negated ? "false" : "true";
    if (!negated && (!is_boolean_key(key) || strchr(word, '=') || next_is_boolean(p)))
        RC_TRY(take_value(p, word, &value, err));
    if (!(p->takes & TAKES_SERIES))
        repeat_words(p, first);
    return rc_case_key_set(p->options->selection.overrides, key, value, err);
}

static bool read_count(const char *text, int64_t least, int64_t *count) {
    return rc_text_take_integer(&text, count) && !*text && *count >= least;
}

/* The rounding model knows two kinds of running sum: in the input type, and in fp32 or better. */
static bool read_sums(const char *text, cli_options *options) {
    rc_dtype dtype = RC_BF16;
    bool known = strcasecmp(text, "input") == 0 || rc_dtype_from_text(text, &dtype);
    options->sums = dtype == rc_dtype_wide(dtype) ? CLI_SUMS_WIDE : CLI_SUMS_NARROW;
    return known;
}

static bool read_scores(const char *text, rc_score_type *type) {
    for (*type = 0; *type < RC_SCORE_TYPES; ++*type)
        if (strcasecmp(text, rc_score_type_names[*type]) == 0)
            return true;
    return false;
}

/* A list's flag may be given again, and adds to it. */
static bool extend_list(const char *text, const char **list, rc_pool *pool) {
    size_t size = (*list ? strlen(*list) + 1 : 0) + strlen(text) + 1;
    char *longer = rc_pool_alloc(pool, 1, size);
    if (longer)
        snprintf(longer, size, "%s%s%s", *list ? *list : "", *list ? "," : "", text);
    *list = longer;
    return longer;
}

static bool read_value(const flag *f, const char *text, cli_options *options) {
    void *field = (char *)options + f->offset;
    switch (f->type) {
    case COUNT:
    case COUNT_OR_0:
        return read_count(text, f->type == COUNT, field);
    case SECONDS:
    case SECONDS_OR_0:
        return rc_text_read_number(text, field) &&
               (f->type == SECONDS ? *(double *)field > 0 : *(double *)field >= 0);
    case SWITCH:
        *(bool *)field = strcasecmp(text, "true") == 0;
        return *(bool *)field || strcasecmp(text, "false") == 0;
    case SUMS:
        return read_sums(text, options);
    case SCORES:
        return read_scores(text, field);
    case LIST:
        return extend_list(text, field, &options->pool);
    default:
        *(const char **)field = text;
        return true;
    }
}

static rc_status parse_own_flag(parser *p, const char *word, const flag *f, rc_error *err) {
    static const char *const wanted[] = {[COUNT] = "a whole number above 0",
                                         [COUNT_OR_0] = "a whole number",
                                         [SECONDS] = "a number of seconds above 0",
                                         [SECONDS_OR_0] = "a number of seconds",
                                         [SWITCH] = "true or false",
                                         [SUMS] = "one of input, bf16, fp16, fp32, fp64",
                                         [SCORES] = "one of wide, input, tf32",
                                         [LIST] = "a list that fits in memory"};
    char **first = p->next - 1;
    const char *value = "true";
    if (f->type != SWITCH || strchr(word, '=') || next_is_boolean(p))
        RC_TRY(take_value(p, word, &value, err));
    if (f->repeated)
        repeat_words(p, first);
    if (!read_value(f, value, p->options))
        return RC_FAIL(err, RC_INVALID, "%.*s: \"%s\" is not %s", (int)strcspn(word, "="), word,
                       value, wanted[f->type]);
    return RC_OK;
}

static rc_status parse_flag(parser *p, const char *word, rc_error *err) {
    const char *bare = word + strspn(word, "-");
    flag_name name = respelt(bare, strcspn(bare, "="), '-', '_');
    const char *key = name.text;
    if (bare - word != 2)
        return refuse_unknown(p, word, key, err);
    for (int i = 0; i < RC_COUNT(flags); i++)
        if (p->takes & flags[i].group && strcmp(flags[i].key, key) == 0)
            return parse_own_flag(p, word, &flags[i], err);
    if (p->takes & TAKES_CASE && rc_key_named(key))
        return parse_case_flag(p, word, key, false, err);
    if (p->takes & TAKES_CASE && strncmp(key, "no_", 3) == 0 && is_boolean_key(key + 3) &&
        !strchr(word, '='))
        return parse_case_flag(p, word, key + 3, true, err);
    return refuse_unknown(p, word, key, err);
}

static rc_status parse_word(parser *p, const char **patterns, rc_error *err) {
    cli_options *options = p->options;
    const char *word = *p->next++;
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        options->help = true;
    else if (p->takes & TAKES_RUNNER && strcmp(word, "--") == 0)
        options->runner = p->next;
    else if (word[0] == '-')
        return parse_flag(p, word, err);
    else if (p->takes & TAKES_FOLDER && !options->folder)
        options->folder = word;
    else if (p->takes & TAKES_PATTERNS)
        patterns[options->selection.pattern_count++] = word;
    else
        return RC_FAIL(err, RC_INVALID, "unexpected argument \"%s\"", word);
    return RC_OK;
}

/* Goes on after the first error, which it returns: the reports may be named later. */
static rc_status parse_words(parser *p, const char **patterns, rc_error *err) {
    cli_options *options = p->options;
    rc_status status = RC_OK;
    for (bool ended = false; p->next < p->end && !ended;) {
        char **first = p->next;
        const char *json = options->json, *junit = options->junit;
        rc_error later;
        ended = strcmp(*first, "--") == 0;
        if (status == RC_OK)
            status = parse_word(p, patterns, err);
        else
            parse_word(p, patterns, &later);
        while (options->json == json && options->junit == junit && first < p->next)
            options->other_words[options->other_count++] = *first++;
    }
    return status;
}

rc_status cli_options_parse(int count, char **words, unsigned takes, cli_options *options,
                            rc_error *err) {
    *options = (cli_options){.selection.overrides = json_object(),
                             .min_judged = -1,
                             .timeout = -1,
                             .startup_timeout = -1,
                             .exit_timeout = -1,
                             .scores = RC_SCORE_TYPES};
    const char **patterns = rc_pool_alloc(&options->pool, 3 * (int64_t)count, sizeof(char *));
    if (!patterns)
        return RC_OUT_OF_MEMORY(err);
    options->selection.patterns = patterns;
    options->repeated_words = patterns + count;
    options->other_words = options->repeated_words + count;
    RC_TRY(parse_words(&(parser){words, words + count, takes, options}, patterns, err));
    if (options->help)
        return RC_OK;
    if (takes & TAKES_FOLDER && !options->folder)
        return RC_FAIL(err, RC_INVALID, "the folder DIR is missing (see --help)");
    if (options->runner ? !*options->runner : takes & TAKES_RUNNER && !(takes & TAKES_SERIES))
        return RC_FAIL(err, RC_INVALID,
                       "the runner's command is missing; it goes last, as in: -- torchrun "
                       "--nproc-per-node {ranks} runner.py {dir}");
    return options->expect ? rc_expected_read(options->expect, &options->expected, err) : RC_OK;
}

/* As in "--no-sinks", and "or --sinks". */
static void describe_switch(const rc_key *key, const char *name, rc_error *usage,
                            rc_error *others) {
    rc_error_set(usage, "--%s%s", key->preset != 0 ? "" : "no-", name);
    rc_error_set(others, "or --%s%s", key->preset != 0 ? "no-" : "", name);
}

/* As in "--scope sequence", and "or stream". */
static void describe_choice(const rc_key *key, const char *name, rc_error *usage,
                            rc_error *others) {
    rc_error_set(usage, "--%s %s", name, key->choices[(int)key->preset]);
    for (int i = 0; i < key->choice_count; i++)
        if (i != (int)key->preset)
            rc_error_set(others, "%s%s %s", others->message, *others->message ? "," : "or",
                         key->choices[i]);
}

void cli_options_print_case_flags(void) {
    puts("\nCase flags, with their defaults:");
    for (const rc_key *key = rc_keys; key->name; key++) {
        const flag_name name = respelt(key->name, strlen(key->name), '_', '-');
        rc_error usage, others = {0};
        if (key->type == RC_KEY_BOOLEAN)
            describe_switch(key, name.text, &usage, &others);
        else if (key->type == RC_KEY_CHOICE)
            describe_choice(key, name.text, &usage, &others);
        else if (key->shown)
            rc_error_set(&usage, "--%s %s", name.text, key->shown);
        else if (key->type == RC_KEY_PAIR)
            rc_error_set(&usage, "--%s %g,%g", name.text, key->preset, key->preset);
        else
            rc_error_set(&usage, "--%s %g", name.text, key->preset);
        printf("  %-25s %s%s%s\n", usage.message, others.message,
               *others.message && *key->help ? ": " : "", key->help);
    }
}

void cli_options_free(cli_options *options) {
    json_decref(options->selection.overrides);
    json_decref(options->expected);
    rc_pool_free(&options->pool);
}

rc_rules cli_options_rules(const cli_options *options, rc_rules rules) {
    rules.forward_only = rules.forward_only || options->forward_only;
    if (options->sums != CLI_SUMS_UNSAID)
        rules.narrow_sums = options->sums == CLI_SUMS_NARROW;
    if (options->scores != RC_SCORE_TYPES)
        rules.scores = options->scores;
    return rules;
}
