/* Output for a person. */
#ifndef RC_CLI_TERMINAL_H
#define RC_CLI_TERMINAL_H

#include <stdint.h>
#include <stdio.h>

/* Prints text that may come from a user's file, with '?' for each byte that is not part of a
 * newline or a printable character. */
void cli_print_text(FILE *stream, const char *text);

/* The same with no newline, so that a name cannot pose as a line of results. */
void cli_print_name(FILE *stream, const char *name);

/* Prints text to stdout, and spaces up to `width`. */
void cli_print_column(const char *text, int width);

/* A line that shows what is running, on a terminal and never in a log. */
void cli_progress_show(int64_t done, int64_t total, const char *name);
void cli_progress_clear(void);

/* In the form that an rc_observer takes; the context is not used. */
void cli_print_note(void *context, const char *text);

#endif
