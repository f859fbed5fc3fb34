/* How library code reports failure: a status, and a message for a person. */
#ifndef RC_BASE_STATUS_H
#define RC_BASE_STATUS_H

typedef enum {
    RC_OK,
    RC_INVALID,     /* bad input: the message names the value and what would work */
    RC_UNAVAILABLE, /* this machine or backend cannot do it: no GPU, too little memory */
    RC_FAILED,      /* the work went wrong while it ran */
    RC_TIMEOUT,     /* the work did not end in time */
    RC_WRONG,       /* the work ended, and its result breaks a promise */
} rc_status;

typedef struct {
    char message[1024];
} rc_error;

/* Sets the message. The arguments may include err->message, to put context before it. */
__attribute__((format(printf, 2, 3))) void rc_error_set(rc_error *err, const char *format, ...);

/* Sets the message and yields `status`. */
#define RC_FAIL(err, status, ...) (rc_error_set(err, __VA_ARGS__), (status))

/* Returns from the calling function if `call` fails. */
#define RC_TRY(call)                                                                               \
    do {                                                                                           \
        rc_status rc_tried = (call);                                                               \
        if (rc_tried != RC_OK)                                                                     \
            return rc_tried;                                                                       \
    } while (0)

#endif
