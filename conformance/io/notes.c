#include "conformance/io/notes.h"

#include <stdarg.h>
#include <stdio.h>

void rc_notes_add(rc_notes *notes, const char *format, ...) {
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    rc_note *note = rc_pool_zeros(notes->pool, 1, sizeof *note + size);
    if (note) {
        vsnprintf(note->text, size, format, again);
        *(notes->last ? &notes->last->next : &notes->first) = note;
        notes->last = note;
    }
    va_end(again);
    va_end(arguments);
}
