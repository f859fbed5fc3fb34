#include "reference/base/status.h"

#include <stdarg.h>
#include <stdio.h>

void rc_error_set(rc_error *err, const char *format, ...) {
    rc_error next;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.message, sizeof next.message, format, arguments);
    va_end(arguments);
    *err = next;
}
