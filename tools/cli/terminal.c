#include "tools/cli/terminal.h"

#include "conformance/io/text.h"
#include "reference/base/integer.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Progress stays on one line of any terminal, so spaces can wipe it and no escape is needed. */
enum { PROGRESS_WIDTH = 79 };

static void print_cleaned(FILE *stream, const char *text, bool with_newlines) {
    for (const char *end = text + strlen(text); text < end;) {
        size_t length =
            *text == '\n' && !with_newlines ? 0 : rc_text_printable_length(text, end - text);
        fwrite(length > 0 ? text : "?", 1, length > 0 ? length : 1, stream);
        text += length > 0 ? length : 1;
    }
}

void cli_print_text(FILE *stream, const char *text) {
    print_cleaned(stream, text, true);
}

void cli_print_name(FILE *stream, const char *name) {
    print_cleaned(stream, name, false);
}

void cli_print_column(const char *text, int width) {
    cli_print_name(stdout, text);
    printf("%*s", (int)rc_max(1, width - (int64_t)strlen(text)), "");
}

void cli_progress_show(int64_t done, int64_t total, const char *name) {
    fflush(stdout);
    if (!isatty(STDERR_FILENO))
        return;
    char line[PROGRESS_WIDTH + 1];
    snprintf(line, sizeof line, "[%" PRId64 "/%" PRId64 "] %s ...", done + 1, total, name);
    cli_print_name(stderr, line);
}

void cli_progress_clear(void) {
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r%*s\r", PROGRESS_WIDTH, "");
}

void cli_print_note(void *context, const char *text) {
    (void)context;
    cli_progress_clear();
    fputs("note: ", stdout);
    cli_print_text(stdout, text);
    putchar('\n');
}
