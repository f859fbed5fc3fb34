#include "tools/cli/options.h"

#include "conformance/files/case_json.h"
#include "conformance/files/output.h"
#include "conformance/files/text.h"
#include "reference/integer.h"

#include <stddef.h>
#include <string.h>

static const struct {
    const char *key;
    unsigned group;
    size_t offset; /* of an int64_t for a limit, else of a string */
} flags[] = {
    {"backend", TAKES_BACKEND, offsetof(cli_options, backend)},
    {"kernel", TAKES_KERNEL, offsetof(cli_options, kernel)},
    {"only_rank", TAKES_ONLY_RANK, offsetof(cli_options, only_rank)},
    {"json", TAKES_JSON, offsetof(cli_options, json)},
    {"in", TAKES_FILES, offsetof(cli_options, in)},
    {"out", TAKES_FILES, offsetof(cli_options, out)},
    {"max_ranks", TAKES_LIMITS, offsetof(cli_options, selection.max_ranks)},
    {"max_tokens", TAKES_LIMITS, offsetof(cli_options, selection.max_tokens)},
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
    for (int i = 0; p->takes & TAKES_CASE && rc_case_key(i); i++)
        rc_nearest_offer(&nearest, rc_case_key(i));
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

static rc_status parse_case_flag(parser *p, const char *word, const char *key, bool negated,
                                 rc_error *err) {
    cli_options *options = p->options;
    char **first = p->next - 1;
    const char *value = negated ? "false" : "true";
    if (!negated && (!rc_case_key_is_boolean(key) || strchr(word, '=') || next_is_boolean(p)))
        RC_TRY(take_value(p, word, &value, err));
    while (first < p->next)
        options->case_words[options->case_word_count++] = *first++;
    return rc_case_key_set(options->selection.overrides, key, value, err);
}

static rc_status parse_own_flag(parser *p, const char *word, int index, rc_error *err) {
    void *field = (char *)p->options + flags[index].offset;
    const char *value;
    RC_TRY(take_value(p, word, &value, err));
    if (flags[index].group != TAKES_LIMITS) {
        *(const char **)field = value;
        return RC_OK;
    }
    const char *rest = value;
    if (!rc_text_take_integer(&rest, field) || *rest || *(int64_t *)field < 1)
        return RC_FAIL(err, RC_INVALID, "%.*s: \"%s\" is not a whole number above 0",
                       (int)strcspn(word, "="), word, value);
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
            return parse_own_flag(p, word, i, err);
    if (p->takes & TAKES_CASE && rc_case_key_is_known(key))
        return parse_case_flag(p, word, key, false, err);
    if (p->takes & TAKES_CASE && strncmp(key, "no_", 3) == 0 && rc_case_key_is_boolean(key + 3) &&
        !strchr(word, '='))
        return parse_case_flag(p, word, key + 3, true, err);
    return refuse_unknown(p, word, key, err);
}

rc_status cli_options_parse(int count, char **words, unsigned takes, cli_options *options,
                            rc_error *err) {
    *options = (cli_options){.selection.overrides = json_object()};
    const char **patterns = rc_pool_alloc(&options->pool, count, sizeof(char *));
    options->case_words = rc_pool_alloc(&options->pool, count, sizeof(char *));
    options->selection.patterns = patterns;
    if (!patterns || !options->case_words)
        return RC_OUT_OF_MEMORY(err);
    for (parser p = {words, words + count, takes, options}; p.next < p.end;) {
        const char *word = *p.next++;
        if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            options->help = true;
        else if (word[0] == '-')
            RC_TRY(parse_flag(&p, word, err));
        else if (takes & TAKES_PATTERNS)
            patterns[options->selection.pattern_count++] = word;
        else
            return RC_FAIL(err, RC_INVALID, "unexpected argument \"%s\"", word);
    }
    if (options->json)
        RC_TRY(rc_output_check(options->json, patterns, options->selection.pattern_count, err));
    return options->out ? rc_output_check(options->out, &options->in, options->in != NULL, err)
                        : RC_OK;
}

void cli_options_free(cli_options *options) {
    json_decref(options->selection.overrides);
    rc_pool_free(&options->pool);
}
