#include "conformance/diagnosis/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 2, 0))) static void append(rc_message_text *message,
                                                         const char *format, va_list arguments) {
    size_t used = strlen(message->text);
    vsnprintf(message->text + used, sizeof message->text - used, format, arguments);
}

void rc_say(rc_message_text *message, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(message, format, arguments);
    va_end(arguments);
}

void rc_say_item(rc_message_text *message, const char *separator, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    rc_say(message, "%s", *message->text ? separator : "");
    append(message, format, arguments);
    va_end(arguments);
}

void rc_say_line(rc_message_text *message, const char *label) {
    rc_say(message, "\n  %-8s ", label);
}
