#include "conformance/diagnosis/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 2, 0))) static void append(rc_words *words, const char *format,
                                                         va_list arguments) {
    size_t used = strlen(words->text);
    vsnprintf(words->text + used, sizeof words->text - used, format, arguments);
}

void rc_say(rc_words *words, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(words, format, arguments);
    va_end(arguments);
}

void rc_say_item(rc_words *words, const char *separator, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    rc_say(words, "%s", *words->text ? separator : "");
    append(words, format, arguments);
    va_end(arguments);
}

void rc_say_line(rc_words *words, const char *label) {
    rc_say(words, "\n  %-8s ", label);
}
