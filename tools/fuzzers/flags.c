#include "conformance/io/text.h"
#include "tools/cli/options.h"
#include "tools/fuzzers/fuzzer.h"

#include <string.h>

enum { MOST_WORDS = 64 };

/* An input has a word on each line. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* Flags name files, and those must be in the scratch folder. */
    if (memchr(data, '/', size))
        return 0;
    rc_pool pool = {0};
    char *rest = (char *)rc_text_copy((const char *)data, size, &pool),
         *words[MOST_WORDS + 1] = {0};
    int count = 0;
    while (rest && count < MOST_WORDS)
        words[count++] = strsep(&rest, "\n");
    rc_error err;
    rc_suite suite;
    cli_options options;
    const unsigned takes = ~(unsigned)(TAKES_FOLDER | TAKES_PATTERNS);
    if (fuzzer_accepts(cli_options_parse(count, words, takes, &options, &err), &err, NULL)) {
        options.selection.patterns = (const char *[]){"tiny-ragged"};
        options.selection.pattern_count = 1;
        if (fuzzer_accepts(rc_suite_select(&options.selection, &pool, &suite, &err), &err, NULL))
            assert(suite.entries->skip || rc_case_check(&suite.entries->c, &err) == RC_OK);
    }
    cli_options_free(&options);
    rc_pool_free(&pool);
    return 0;
}
