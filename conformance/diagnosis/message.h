/* Builds a message piece by piece. */
#ifndef RC_DIAGNOSIS_MESSAGE_H
#define RC_DIAGNOSIS_MESSAGE_H

/* Start from `rc_message_text message = {0}`. What does not fit is cut off. */
typedef struct {
    char text[1024];
} rc_message_text;

__attribute__((format(printf, 2, 3))) void rc_say(rc_message_text *message, const char *format,
                                                  ...);

/* The same, after `separator` unless nothing has been said yet. */
__attribute__((format(printf, 3, 4))) void
rc_say_item(rc_message_text *message, const char *separator, const char *format, ...);

/* Starts a line under a label, which may be empty. */
void rc_say_line(rc_message_text *message, const char *label);

#endif
