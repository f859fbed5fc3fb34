/* The one table of a case's keys. Defaults, ranges, the hash, JSON, flags, help and a runner's
 * `needs` all follow from it. A new key is a field of rc_case and a row here. */
#ifndef RC_PROBLEM_KEYS_H
#define RC_PROBLEM_KEYS_H

#include "reference/problem/case.h"

#include <stddef.h>

/* The type of the key's field is in the comment. */
typedef enum {
    RC_KEY_INTEGER,      /* int64_t */
    RC_KEY_NUMBER,       /* double */
    RC_KEY_BOOLEAN,      /* bool */
    RC_KEY_CHOICE,       /* an enum */
    RC_KEY_PAIR,         /* int64_t[2] */
    RC_KEY_LENGTHS,      /* const int64_t *, which sets the number of sequences */
    RC_KEY_PER_SEQUENCE, /* const int64_t *, or NULL for the default */
    RC_KEY_SLICES,       /* const rc_slice *, which sets their number */
} rc_key_type;

typedef struct {
    const char *name;
    size_t offset; /* in rc_case */
    rc_key_type type;
    double preset;      /* the field's value in rc_case_default */
    double least, most; /* of each number; the preset is always allowed */
    const char *help;
    const char *shown; /* in the help, for a default that follows from other keys */
    const char *const *choices;
    const char *goes_with; /* a key that says whether this one is valid */
    int choice_count;
    /* Above 0, a runner must be told when the key is not at its preset. This is its place in that
     * list, which stored folders have in this order. */
    short need;
    bool of_mask;   /* a diagnosis tries it ignored and, if it is a number, off by one */
    bool is_period; /* it cuts each sequence into blocks of this size */
} rc_key;

/* Ends with an entry that has no name. */
extern const rc_key rc_keys[];

extern const char *const rc_uneven_names[RC_UNEVENS];
extern const char *const rc_slice_type_names[RC_SLICE_TYPES];

/* NULL if there is no such key. */
const rc_key *rc_key_named(const char *name);

static inline void *rc_key_field(const rc_key *key, const rc_case *c) {
    return (char *)c + key->offset;
}

/* Puts there what rc_case_default does. */
void rc_key_reset(const rc_key *key, rc_case *c);

/* Whether its field holds what rc_case_default puts there. */
bool rc_key_is_preset(const rc_key *key, const rc_case *c);

/* For a key that is one of some choices. */
const char *rc_key_choice(const rc_key *key, const rc_case *c);

/* RC_INVALID, with a message that names the key, if a whole number is out of its range. */
rc_status rc_key_check_integer(const rc_key *key, int64_t value, rc_error *err);

#endif
