#include "conformance/io/text.h"

#include "reference/base/integer.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *rc_text_skip_spaces(const char *text) {
    return text + strspn(text, " \t\r\n");
}

bool rc_text_read_number(const char *text, double *number) {
    char *end;
    *number = strtod(text, &end);
    return end != text && !*rc_text_skip_spaces(end) && isfinite(*number);
}

bool rc_text_take_integer(const char **text, int64_t *integer) {
    char *end;
    errno = 0;
    *integer = strtoll(*text, &end, 10);
    if (end == *text || errno != 0)
        return false;
    *text = rc_text_skip_spaces(end);
    return true;
}

static int folded(char letter) {
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

/* Levenshtein's, over the start of each word. */
static int64_t edit_distance(const char *a, const char *b) {
    enum { LONGEST = 64 };
    int64_t row[LONGEST + 1], length = (int64_t)strnlen(b, LONGEST);
    for (int64_t j = 0; j <= length; j++)
        row[j] = j;
    for (int64_t i = 0; i < LONGEST && a[i]; i++) {
        int64_t diagonal = row[0]++;
        for (int64_t j = 1; j <= length; j++) {
            int64_t replaced = diagonal + (folded(a[i]) != folded(b[j - 1]));
            diagonal = row[j];
            row[j] = rc_min(replaced, rc_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

void rc_nearest_offer(rc_nearest *nearest, const char *known) {
    int64_t distance = edit_distance(nearest->word, known);
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = known;
        nearest->distance = distance;
    }
}

json_t *rc_text_to_json(const char *text) {
    json_t *string = json_string(text);
    char *copy = string ? NULL : strdup(text);
    if (!copy)
        return string;
    rc_text_clean(copy, strlen(copy));
    string = json_string(copy);
    free(copy);
    return string;
}

const char *rc_text_copy(const char *text, size_t length, rc_pool *pool) {
    char *copy = rc_pool_zeros(pool, (int64_t)length + 1, 1);
    return copy ? memcpy(copy, text, length) : "";
}

size_t rc_text_printable_length(const char *text, size_t left) {
    const unsigned char *bytes = (const unsigned char *)text;
    /* Below these a code is a control character, or has a shorter form. */
    static const uint32_t least[] = {[2] = 0xA0, [3] = 0x800, [4] = 0x10000};
    if (*bytes < 0x80)
        return *bytes == '\n' || !iscntrl(*bytes);
    size_t length = *bytes >= 0xF0 ? 4 : *bytes >= 0xE0 ? 3 : 2;
    if (*bytes < 0xC0 || *bytes > 0xF4 || length > left)
        return 0;
    uint32_t code = *bytes & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    bool reserved = (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF;
    return code >= least[length] && code <= 0x10FFFF && !reserved ? length : 0;
}

void rc_text_clean(char *bytes, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t printable = rc_text_printable_length(bytes + at, length - at);
        if (printable == 0)
            bytes[at] = bytes[at] == '\t' ? ' ' : '?';
        at += printable > 0 ? printable : 1;
    }
}
