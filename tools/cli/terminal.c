#include "tools/cli/terminal.h"

#include <ctype.h>
#include <inttypes.h>
#include <unistd.h>

int cli_print_text(FILE *stream, const char *text) {
    int count = 0;
    for (; text[count]; count++)
        fputc(iscntrl((unsigned char)text[count]) && text[count] != '\n' ? '?' : text[count],
              stream);
    return count;
}

void cli_print_column(const char *text, int width) {
    int used = cli_print_text(stdout, text);
    printf("%*s", used < width ? width - used : 1, "");
}

void cli_progress_show(int64_t done, int64_t total, const char *name) {
    fflush(stdout);
    if (!isatty(STDERR_FILENO))
        return;
    fprintf(stderr, "[%" PRId64 "/%" PRId64 "] ", done + 1, total);
    cli_print_text(stderr, name);
    fputs(" ...", stderr);
}

void cli_progress_clear(void) {
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

void cli_print_note(void *context, const char *text) {
    (void)context;
    cli_progress_clear();
    fputs("note: ", stdout);
    cli_print_text(stdout, text);
    putchar('\n');
}
