#include "conformance/supervision/transcript.h"
#include "reference/tests/check.h"

#include <stdio.h>

#define NOISE "1\n2\n3\n4\n5\n6\n7\n"

/* Byte by byte, as a pipe may deliver it. */
static void expect_quote(const char *output, size_t room, const char *quote) {
    rc_transcript transcript = {0};
    for (const char *byte = output; *byte; byte++)
        rc_transcript_add(&transcript, byte, 1);
    rc_transcript_end(&transcript);
    char message[1024] = "";
    rc_transcript_quote(&transcript, message, room);
    assert_string_equal(message, quote);
}

TEST(quotes_a_short_output_whole) {
    expect_quote("", 1024, "");
    expect_quote("a\r\n\nKeyError: b\n\tc", 1024, "\n  | a\n  | KeyError: b\n  |  c");
}

TEST(quotes_the_first_error) {
    expect_quote(NOISE "UserWarning: error: none\n  File \"a.py\"\n    raise AssertionError\n"
                       "AssertionError\nRuntimeError: later\n",
                 1024, "\n  |   File \"a.py\"\n  | AssertionError");
    expect_quote("terminate called after throwing\n  what(): 3 vs 4\n" NOISE, 1024,
                 "\n  | terminate called after throwing\n  |   what(): 3 vs 4");
}

TEST(quotes_a_workers_end_and_not_its_launchers_error) {
    expect_quote(NOISE "failed (exitcode: -11)\n  File \"api.py\"\nChildFailedError: \n", 1024,
                 "\n  | 3\n  | 4\n  | 5\n  | 6\n  | 7\n  | failed (exitcode: -11)");
    expect_quote("RuntimeError: reset by peer\n" NOISE "failed (exitcode: -11)\n", 1024,
                 "\n  | RuntimeError: reset by peer\n  | failed (exitcode: -11)");
}

TEST(else_quotes_as_much_of_the_end_as_fits) {
    expect_quote(NOISE, 1024, "\n  | 2\n  | 3\n  | 4\n  | 5\n  | 6\n  | 7");
    expect_quote(NOISE, 13, "\n  | 6\n  | 7");
    expect_quote(NOISE, 12, "\n  | 7");
}

TEST(cuts_a_long_line_without_leaving_half_a_character) {
    char output[2 * RC_QUOTED_WIDTH], quote[2 * RC_QUOTED_WIDTH];
    snprintf(output, sizeof output, "%*s\xE2\x82\xAC and more", RC_QUOTED_WIDTH - 1, "x");
    snprintf(quote, sizeof quote, "\n  | %*s?", RC_QUOTED_WIDTH - 1, "x");
    expect_quote(output, 1024, quote);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quotes_a_short_output_whole),
        cmocka_unit_test(quotes_the_first_error),
        cmocka_unit_test(quotes_a_workers_end_and_not_its_launchers_error),
        cmocka_unit_test(else_quotes_as_much_of_the_end_as_fits),
        cmocka_unit_test(cuts_a_long_line_without_leaving_half_a_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
