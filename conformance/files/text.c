#include "conformance/files/text.h"

#include "reference/integer.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool rc_text_take_integer(const char **text, int64_t *integer) {
    char *end;
    errno = 0;
    *integer = strtoll(*text, &end, 10);
    if (end == *text || errno != 0)
        return false;
    *text = end + strspn(end, " \t\r\n");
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
    for (char *byte = copy; *byte; byte++)
        if ((unsigned char)*byte > 127)
            *byte = '?';
    string = json_string(copy);
    free(copy);
    return string;
}
