/* A user's one or two files, and which of their tensors plays which role. */
#ifndef RC_FORMATS_USER_FILES_H
#define RC_FORMATS_USER_FILES_H

#include "conformance/io/notes.h"
#include "conformance/io/safetensors.h"
#include "reference/problem/tensors.h"

/* What the command line says. Only `in` and `keys` may not be NULL. */
typedef struct {
    const char *in, *got;       /* paths; without `got`, no result is read */
    const char *axes;           /* bshd, bhsd or sbhd */
    const char *names, *ignore; /* "ROLE=NAME,..." and "NAME,..." */
    bool forward_only;
    json_t *keys; /* of the case, as far as the shapes do not give them */
} rc_user_request;

/* Why a tensor is read, or is not. */
typedef enum {
    RC_USE_UNKNOWN, /* it has no role */
    RC_USE_READ,
    RC_USE_IGNORED,
    RC_USE_BACKWARD,  /* under --forward-only */
    RC_USE_NO_SINKS,  /* under --no-sinks */
    RC_USE_SPARE,     /* a result among the inputs, which is not the one to judge */
    RC_USE_MISPLACED, /* a result that is among the inputs only */
    RC_FATES,
} rc_use;

typedef struct {
    const char *path;
    rc_safetensors data;
    json_t *uses; /* by name; RC_USE_UNKNOWN is left out */
} rc_user_file;

typedef enum {
    RC_ROLE_INPUT,
    RC_ROLE_RESULT,
    RC_ROLE_OFFSETS,
    RC_ROLE_LENGTHS,
    RC_ROLE_PADDED_OFFSETS,
    RC_ROLE_MASK,
    RC_ROLE_SEGMENTS,
    RC_ROLE_POSITIONS,
    RC_ROLE_TOKENS,
    RC_ROLE_DENSE_MASK,
    RC_ROLE_KEY_LISTS,
} rc_role_type;

typedef struct {
    const char *name;
    rc_role_type category;
    bool of_keys;             /* for those that place sequences */
    const rc_user_file *file; /* NULL if no tensor has this role, or a flag leaves it out */
    rc_stored_tensor stored;
} rc_role;

/* The first roles are those of rc_tensor. */
enum { RC_ROLES = RC_TENSORS + 25 };

typedef struct {
    rc_user_file each[2];
    int count;
    rc_user_file *in, *got; /* they may be the same; `got` may be NULL */
    rc_role roles[RC_ROLES];
} rc_user_files;

/* Opens the files and fills the roles. Close them after a failure too. */
rc_status rc_user_files_open(const rc_user_request *request, rc_notes *notes, rc_user_files *files,
                             rc_error *err);
void rc_user_files_close(rc_user_files *files);

rc_use rc_user_file_fate(const rc_user_file *file, const char *name);

/* The filled role of that kind and side which follows `after`, or the first if that is NULL. NULL
 * at the end. */
const rc_role *rc_user_files_next(const rc_user_files *files, rc_role_type category, bool of_keys,
                                  const rc_role *after);

/* Puts the file's path before the message, unless the status is RC_OK. */
rc_status rc_user_file_blame(const rc_user_file *file, rc_status status, rc_error *err);

#endif
