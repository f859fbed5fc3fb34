#include "conformance/diagnosis/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void rc_say(rc_words *words, const char *format, ...) {
    size_t used = strlen(words->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words->text + used, sizeof words->text - used, format, arguments);
    va_end(arguments);
}

void rc_say_line(rc_words *words, const char *label) {
    rc_say(words, "\n  %-8s ", label);
}
