#include "conformance/supervision/transcript.h"

#include "conformance/io/text.h"
#include "reference/base/integer.h"

#include <stdio.h>
#include <string.h>

/* torchrun's words, before the status, or the signal as a negative number. */
#define WORKER_DIED "failed (exitcode"

/* Narrow on purpose: an error that is missed is usually in the output's end, which is quoted in
 * its place, but a false one would hide the real one. */
static bool reports_error(const char *line) {
    static const char *const signs[] = {
        "Error:",    "error:",           "Exception:", "ERROR",       "FATAL",
        "fatal:",    "terminate called", "Assertion",  "panicked at", "Segmentation fault",
        "Bus error", "Fatal ",           "[Errno "};
    static const char *const harmless[] = {"Warning:", "warning:", "WARNING", " raise ",
                                           " except "};
    bool found = false;
    for (int i = 0; i < RC_COUNT(signs); i++)
        found = found || strstr(line, signs[i]);
    /* A Python exception without a message is its bare name. */
    size_t length = strlen(line), suffix = strlen("Error");
    found = found || (length > suffix && strcmp(line + length - suffix, "Error") == 0);
    for (int i = 0; found && i < RC_COUNT(harmless); i++)
        found = !strstr(line, harmless[i]);
    return found;
}

static void watch_for_error(rc_transcript *t, const rc_line *line) {
    if (t->error_lines > 0) {
        /* An error goes on in indented lines, as after "terminate called". */
        t->error_ended = line->text[0] != ' ' || t->error_lines == RC_QUOTED_LINES;
        if (!t->error_ended)
            t->error[t->error_lines++] = *line;
    } else if (strstr(line->text, WORKER_DIED)) {
        /* The worker's last words are just before, and only the launcher's traceback follows. */
        for (int64_t n = rc_max(0, t->lines - RC_QUOTED_LINES); n < t->lines; n++)
            t->error[t->error_lines++] = t->last[n % RC_QUOTED_LINES];
        t->error_ended = true;
    } else if (strstr(line->text, "  File \"")) {
        t->frame = *line;
    } else if (reports_error(line->text)) {
        if (*t->frame.text)
            t->error[t->error_lines++] = t->frame;
        t->error[t->error_lines++] = *line;
    }
}

void rc_transcript_end(rc_transcript *t) {
    if (t->partial_length == 0)
        return;
    rc_text_clean(t->partial.text, t->partial_length);
    t->partial.text[t->partial_length] = '\0';
    t->partial_length = 0;
    t->last[t->lines++ % RC_QUOTED_LINES] = t->partial;
    /* A worker that a signal kills says nothing, so the first error is its peers' lost connection.
     */
    if (!t->error_ended)
        watch_for_error(t, &t->partial);
    else if (strstr(t->partial.text, WORKER_DIED ": -") && t->error_lines < RC_QUOTED_LINES)
        t->error[t->error_lines++] = t->partial;
}

void rc_transcript_add(rc_transcript *t, const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (bytes[i] == '\n' || bytes[i] == '\r')
            rc_transcript_end(t);
        else if (t->partial_length < RC_QUOTED_WIDTH)
            t->partial.text[t->partial_length++] = bytes[i];
}

void rc_transcript_quote(const rc_transcript *t, char *message, size_t size) {
    static const char bar[] = "\n  | ";
    bool at_error = t->error_lines > 0 && t->lines > RC_QUOTED_LINES;
    const rc_line *lines = at_error ? t->error : t->last;
    int64_t end = at_error ? t->error_lines : t->lines, first = end;
    /* Where room is short, an error keeps its start and an output its end. */
    for (size_t needed = strlen(message); first > rc_max(0, end - RC_QUOTED_LINES); first--) {
        needed += strlen(bar) + strlen(lines[(first - 1) % RC_QUOTED_LINES].text);
        if (needed >= size && !at_error)
            break;
    }
    for (int64_t n = first; n < end; n++) {
        const char *text = lines[n % RC_QUOTED_LINES].text;
        size_t used = strlen(message);
        if (used + strlen(bar) + strlen(text) >= size)
            return;
        snprintf(message + used, size - used, "%s%s", bar, text);
    }
}
