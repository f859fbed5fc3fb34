#include "conformance/formats/user/files.h"

#include "conformance/formats/stored_results.h"
#include "conformance/io/text.h"
#include "reference/base/integer.h"

#include <string.h>
#include <sys/stat.h>

/* From RC_TENSORS on. */
static const struct {
    const char *name;
    rc_role_type category;
    bool of_keys;
} further_roles[] = {
    {"cu_seqlens", RC_ROLE_OFFSETS, false},
    {"cu_seqlens_q", RC_ROLE_OFFSETS, false},
    {"cu_seq_lens_q", RC_ROLE_OFFSETS, false},
    {"cu_seqlens_k", RC_ROLE_OFFSETS, true},
    {"cu_seqlens_kv", RC_ROLE_OFFSETS, true},
    {"kv_cu_seqlens", RC_ROLE_OFFSETS, true},
    {"cu_seq_lens_k", RC_ROLE_OFFSETS, true},
    {"seqlens", RC_ROLE_LENGTHS, false},
    {"seqlens_q", RC_ROLE_LENGTHS, false},
    {"seqlens_k", RC_ROLE_LENGTHS, true},
    {"cu_seqlens_padded", RC_ROLE_PADDED_OFFSETS, false},
    {"cu_seqlens_q_padded", RC_ROLE_PADDED_OFFSETS, false},
    {"cu_seqlens_kv_padded", RC_ROLE_PADDED_OFFSETS, true},
    {"query_mask", RC_ROLE_MASK, false},
    {"attention_mask", RC_ROLE_MASK, true},
    {"segment_ids", RC_ROLE_SEGMENTS, false},
    {"decoder_segment_ids", RC_ROLE_SEGMENTS, false},
    {"seq_idx", RC_ROLE_SEGMENTS, false},
    {"position_ids", RC_ROLE_POSITIONS, false},
    {"position", RC_ROLE_POSITIONS, false},
    {"kv_position", RC_ROLE_POSITIONS, true},
    {"token", RC_ROLE_TOKENS, false},
    {"kv_token", RC_ROLE_TOKENS, true},
    {"attn_mask", RC_ROLE_DENSE_MASK, true},
    {"key_indices", RC_ROLE_KEY_LISTS, true},
};

_Static_assert(RC_TENSORS + RC_COUNT(further_roles) == RC_ROLES, "RC_ROLES counts the roles");

typedef struct {
    const rc_user_request *request;
    rc_user_files *files;
    rc_notes *notes;
    const char *mapped[RC_ROLES]; /* the name that --names gives a role, or NULL */
} role_assignment;

rc_status rc_user_file_blame(const rc_user_file *file, rc_status status, rc_error *err) {
    return status == RC_OK ? RC_OK : RC_FAIL(err, status, "%s: %s", file->path, err->message);
}

rc_use rc_user_file_fate(const rc_user_file *file, const char *name) {
    return (rc_use)json_integer_value(json_object_get(file->uses, name));
}

const rc_role *rc_user_files_next(const rc_user_files *files, rc_role_type category, bool of_keys,
                                  const rc_role *after) {
    for (const rc_role *role = after ? after + 1 : files->roles; role < files->roles + RC_ROLES;
         role++)
        if (role->file && role->category == category && role->of_keys == of_keys)
            return role;
    return NULL;
}

static void set_fate(rc_user_file *file, const char *name, rc_use use) {
    json_object_set_new(file->uses, name, json_integer(use));
}

static bool holds(const rc_user_file *file, const char *name) {
    return file && rc_safetensors_find(&file->data, name).type;
}

static bool holds_free(const rc_user_file *file, const char *name) {
    return holds(file, name) && rc_user_file_fate(file, name) == RC_USE_UNKNOWN;
}

static rc_status check_is_held(const rc_user_files *files, const char *flag, const char *name,
                               rc_error *err) {
    if (holds(files->in, name) || holds(files->got, name))
        return RC_OK;
    rc_nearest nearest = {.word = name};
    for (int i = 0; i < files->count; i++)
        for (const char *held = NULL; (held = rc_safetensors_next(&files->each[i].data, held));)
            rc_nearest_offer(&nearest, held);
    return RC_FAIL(err, RC_INVALID, "%s: no tensor \"%s\" is in %s%s%s%s%s", flag, name,
                   files->in->path, files->count > 1 ? " or " : "",
                   files->count > 1 ? files->got->path : "",
                   nearest.best ? "; the nearest is " : "",
                   nearest.best ? rc_stored_name(nearest.best).text : "");
}

/* Copies the list's first item, and moves past it: to NULL after the last. */
static const char *take_item(const char **list, const char *ends, rc_pool *pool) {
    size_t length = strcspn(*list, ends);
    const char *item = rc_text_copy(*list, length, pool);
    *list = (*list)[length] ? *list + length + 1 : NULL;
    return item;
}

static rc_status read_ignore(const role_assignment *x, rc_error *err) {
    for (const char *list = x->request->ignore; list;) {
        const char *name = take_item(&list, ",", x->notes->pool);
        RC_TRY(check_is_held(x->files, "--ignore", name, err));
        for (int i = 0; i < x->files->count; i++)
            set_fate(&x->files->each[i], name, RC_USE_IGNORED);
    }
    return RC_OK;
}

static rc_status find_role(const rc_user_files *files, const char *name, int *role, rc_error *err) {
    rc_error known = {""};
    for (*role = 0; *role < RC_ROLES; ++*role) {
        if (strcmp(name, files->roles[*role].name) == 0)
            return RC_OK;
        rc_error_set(&known, "%s%s%s", known.message, *role > 0 ? ", " : "",
                     files->roles[*role].name);
    }
    return RC_FAIL(err, RC_INVALID,
                   "--names: \"%.100s\" is no role; give ROLE=NAME, with one of %s", name,
                   known.message);
}

static rc_status read_names(role_assignment *x, rc_error *err) {
    for (const char *list = x->request->names; list;) {
        const char *item = take_item(&list, ",", x->notes->pool), *name = item;
        const char *role_name = take_item(&name, "=", x->notes->pool);
        if (!name)
            return RC_FAIL(err, RC_INVALID, "--names: \"%s\" is not ROLE=NAME, as in q=query",
                           item);
        int role;
        RC_TRY(find_role(x->files, role_name, &role, err));
        RC_TRY(check_is_held(x->files, "--names", name, err));
        if (x->mapped[role] && strcmp(x->mapped[role], name) != 0)
            return RC_FAIL(err, RC_INVALID, "--names: %s is given twice, as %s and as %s",
                           role_name, x->mapped[role], name);
        if (rc_user_file_fate(x->files->in, name) == RC_USE_IGNORED)
            return RC_FAIL(err, RC_INVALID, "\"%s\" is given to both --names and --ignore", name);
        x->mapped[role] = name;
    }
    return RC_OK;
}

static rc_use fate_of_role(const role_assignment *x, int role) {
    if (x->request->forward_only && (role == RC_DOUT || (role >= RC_DQ && role < RC_TENSORS)))
        return RC_USE_BACKWARD;
    if ((role == RC_SINKS || role == RC_DSINKS) &&
        json_is_false(json_object_get(x->request->keys, "sinks")))
        return RC_USE_NO_SINKS;
    return x->files->roles[role].category == RC_ROLE_RESULT && !x->files->got ? RC_USE_SPARE
                                                                              : RC_USE_READ;
}

/* An input may lie in either file. A result among the inputs may be what the user expected, and not
 * what they got, so it is judged only if --names asks for it. */
static void fill_role(const role_assignment *x, int index) {
    rc_role *role = &x->files->roles[index];
    const char *mapped = x->mapped[index], *name = mapped ? mapped : role->name;
    bool of_got = role->category == RC_ROLE_RESULT && x->files->got;
    rc_user_file *home = of_got ? x->files->got : x->files->in, *file = home;
    bool (*offers)(const rc_user_file *, const char *) = mapped ? holds : holds_free;
    if (!offers(file, name))
        file = of_got ? x->files->in : x->files->got;
    if (!offers(file, name))
        return;
    rc_use use = fate_of_role(x, index);
    if (use == RC_USE_READ && of_got && file != home && !mapped)
        use = RC_USE_MISPLACED;
    if (rc_user_file_fate(file, name) != RC_USE_READ)
        set_fate(file, name, use);
    if (use != RC_USE_READ && use != RC_USE_SPARE)
        return;
    role->file = file;
    role->stored = rc_safetensors_find(&file->data, name);
    if (role->category == RC_ROLE_MASK && role->of_keys && role->stored.axes > 2)
        role->category = RC_ROLE_DENSE_MASK;
    if (file != home)
        rc_notes_add(x->notes, "%s was read from %s", name, file->path);
}

static rc_status compare_copy(const rc_role *role, const rc_user_file *other, rc_pool *scratch,
                              rc_error *err) {
    const rc_stored_tensor *first = &role->stored;
    const rc_stored_tensor copy = rc_safetensors_find(&other->data, first->name);
    if (strcmp(rc_stored_shape(first).text, rc_stored_shape(&copy).text) == 0 &&
        first->elements == copy.elements) {
        double *a, *b;
        RC_TRY(rc_safetensors_load(&role->file->data, first, scratch, &a, err));
        RC_TRY(rc_safetensors_load(&other->data, &copy, scratch, &b, err));
        if (memcmp((void *)a, (void *)b, copy.elements * sizeof *a) == 0)
            return RC_OK;
    }
    return RC_FAIL(err, RC_INVALID,
                   "its %s differs from the one in %s; keep only the one that the step had",
                   copy.name, role->file->path);
}

/* Accounts for a second tensor of the role's name. */
static rc_status settle_copy(const role_assignment *x, int index, rc_user_file *file,
                             rc_error *err) {
    const rc_role *role = &x->files->roles[index];
    const char *name = x->mapped[index] ? x->mapped[index] : role->name;
    if (!holds_free(file, name))
        return RC_OK;
    rc_use use = fate_of_role(x, index);
    if (use == RC_USE_READ && role->category == RC_ROLE_RESULT)
        use = RC_USE_SPARE;
    set_fate(file, name, use);
    rc_pool scratch = {0};
    rc_status status = use == RC_USE_READ ? compare_copy(role, file, &scratch, err) : RC_OK;
    rc_pool_free(&scratch);
    return rc_user_file_blame(file, status, err);
}

/* Mapped names go first, so that one of them may be another role's own. */
static rc_status fill_roles(const role_assignment *x, rc_error *err) {
    for (int role = 0; role < RC_ROLES; role++)
        if (x->mapped[role])
            fill_role(x, role);
    for (int role = 0; role < RC_ROLES; role++)
        if (!x->mapped[role])
            fill_role(x, role);
    for (int role = 0; role < RC_ROLES; role++)
        for (int i = 0; i < x->files->count; i++)
            RC_TRY(settle_copy(x, role, &x->files->each[i], err));
    return RC_OK;
}

static rc_status open_file(const char *path, rc_user_files *files, rc_user_file **file,
                           rc_error *err) {
    *file = &files->each[files->count++];
    **file = (rc_user_file){path, .uses = json_object()};
    return rc_user_file_blame(*file, rc_safetensors_open(path, &(*file)->data, err), err);
}

static bool is_same_file(const char *a, const char *b) {
    struct stat of_a, of_b;
    return stat(a, &of_a) == 0 && stat(b, &of_b) == 0 && of_a.st_dev == of_b.st_dev &&
           of_a.st_ino == of_b.st_ino;
}

rc_status rc_user_files_open(const rc_user_request *request, rc_notes *notes, rc_user_files *files,
                             rc_error *err) {
    *files = (rc_user_files){0};
    for (int t = 0; t < RC_TENSORS; t++)
        files->roles[t] = (rc_role){rc_tensor_table[t].name,
                                    .category = t < RC_OUT ? RC_ROLE_INPUT : RC_ROLE_RESULT};
    for (int i = 0; i < RC_COUNT(further_roles); i++)
        files->roles[RC_TENSORS + i] = (rc_role){further_roles[i].name, further_roles[i].category,
                                                 .of_keys = further_roles[i].of_keys};
    RC_TRY(open_file(request->in, files, &files->in, err));
    if (request->got && is_same_file(request->in, request->got))
        files->got = files->in;
    else if (request->got)
        RC_TRY(open_file(request->got, files, &files->got, err));
    role_assignment x = {request, files, .notes = notes};
    RC_TRY(read_ignore(&x, err));
    RC_TRY(read_names(&x, err));
    return fill_roles(&x, err);
}

void rc_user_files_close(rc_user_files *files) {
    for (int i = 0; i < files->count; i++) {
        rc_safetensors_close(&files->each[i].data);
        json_decref(files->each[i].uses);
    }
    files->count = 0;
}
