#include "conformance/formats/user/unread.h"

#include "conformance/formats/stored_results.h"
#include "conformance/formats/user/rows.h"
#include "reference/base/integer.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static rc_status list_fate(const rc_user_file *file, rc_use use, rc_notes *notes, rc_error *err) {
    static const char *const reasons[RC_FATES] = {[RC_USE_IGNORED] = ", under --ignore",
                                                  [RC_USE_BACKWARD] = ", under --forward-only",
                                                  [RC_USE_NO_SINKS] = ", under --no-sinks",
                                                  [RC_USE_SPARE] = ", as results among inputs"};
    char *names = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&names, &length);
    if (!stream)
        return RC_OUT_OF_MEMORY(err);
    for (const char *name = NULL; (name = rc_safetensors_next(&file->data, name));)
        if (rc_user_file_fate(file, name) == use)
            fprintf(stream, ", %s", rc_stored_name(name).text);
    bool complete = !ferror(stream);
    complete &= fclose(stream) == 0 && names;
    if (complete && length > 0)
        rc_notes_add(notes, "not read from %s%s:%s", file->path, reasons[use] ? reasons[use] : "",
                     names + 1);
    free(names);
    return complete ? RC_OK : RC_OUT_OF_MEMORY(err);
}

rc_status rc_unread_list(const rc_user_files *files, rc_notes *notes, rc_error *err) {
    for (int i = 0; i < files->count; i++)
        for (rc_use use = 0; use < RC_FATES; use++)
            if (use != RC_USE_READ)
                RC_TRY(list_fate(&files->each[i], use, notes, err));
    return RC_OK;
}

typedef enum { HARMLESS, BORDERS, SCORES, SETTING, CACHE, LSE, ROWS, SINKS, MISPLACED } concern;

/* What such a tensor could be, and the role for --names if it has one. */
static const struct {
    const char *what, *role;
} concerns[] = {
    [BORDERS] = {"could be lengths, offsets, positions, ids or a mask; if it is cu_seqlens, "
                 "seqlens, position_ids, segment_ids, attention_mask or key_indices,",
                 "ROLE"},
    [SCORES] = {"could be a dense mask, a bias, slopes or rotary tables, of which only a mask is "
                "supported; if it is a mask,",
                "attn_mask"},
    [SETTING] = {"could be a setting of the step; once flags say all that it does,", NULL},
    [CACHE] = {"could be earlier keys or values; once k and v hold all that the step saw,", NULL},
    [LSE] = {"could be lse or a bias; if it is lse,", "lse"},
    [ROWS] = {"has the size of dout or of a result; if it is dout, out, dq, dk or dv,", "ROLE"},
    [SINKS] = {"could be sinks, their gradient or slopes; if it is sinks or dsinks,", "ROLE"},
    [MISPLACED] = {"is a result that --got lacks; to judge this one,", NULL},
};

typedef struct {
    const rc_user_request *request;
    const rc_user_files *files;
    const rc_user_tensors *user;
    const rc_user_file *file;
    rc_stored_tensor t;
    char words[256]; /* the name's end in lower case, with '_' around each word */
} unread_tensor;

static void spell(unread_tensor *s) {
    const char *name = s->t.name;
    size_t length = strlen(name), room = (sizeof s->words - 3) / 2, used = 0;
    s->words[used++] = '_';
    for (size_t i = length > room ? length - room : 0; i < length; i++) {
        unsigned char letter = (unsigned char)name[i];
        if (i > 0 && isupper(letter) && islower((unsigned char)name[i - 1]))
            s->words[used++] = '_';
        s->words[used++] = (char)(isalpha(letter) ? tolower(letter) : '_');
    }
    s->words[used++] = '_';
    s->words[used] = '\0';
}

/* Whether the name has any of the parts, which spaces separate. */
static bool says(const unread_tensor *s, const char *parts) {
    for (size_t length; *parts; parts += length + (parts[length] == ' ')) {
        length = strcspn(parts, " ");
        if (memmem(s->words, strlen(s->words), parts, length))
            return true;
    }
    return false;
}

/* What is saved beside attention's tensors, and is known not to reach it. */
static bool is_bystander(const unread_tensor *s) {
    if (s->t.elements == 1)
        return says(s, "_max_seq _max_len _loss_ _step_ _steps_ _epoch_ _iter _seed_ _rank_ "
                       "_world_ _layer_id _version_ _philox_ _batch_size_ _num_items_ _cp_size_ "
                       "_tp_size_ _dp_size_") ||
               strcmp(s->words, "_layer_") == 0;
    if (rc_stored_is_integer(&s->t) && says(s, "_rng_"))
        return true;
    const char *last = strrchr(s->t.name, '.') ? strrchr(s->t.name, '.') + 1 : s->t.name;
    return strcmp(last, "input_ids") == 0 || strcmp(last, "labels") == 0 ||
           strcmp(last, "shift_labels") == 0;
}

static concern concern_by_name(const unread_tensor *s) {
    if (says(s, "_lse_ logsumexp"))
        return LSE;
    if (says(s, "sink"))
        return SINKS;
    if (says(s, "bias slope alibi _rope rotary _cos_ _sin_ freqs") ||
        (says(s, "mask") && (s->t.axes > 2 || says(s, "attn_mask"))))
        return SCORES;
    if (says(s, "scale scaling softcap _cap_ scalar window causal _drop prefix chunk temperature"))
        return SETTING;
    if (says(s, "_past_ cache") && s->t.axes > 2)
        return CACHE;
    return says(s, "mask seqlen _len_ _lens_ length offset _pos_ position segment _seg_ _doc")
               ? BORDERS
               : HARMLESS;
}

static bool counts_rows(const rc_user_tensors *u, int64_t size) {
    return size == u->queries.length || size == rc_sequences_places(&u->queries) ||
           size == u->packed.rows || size == u->keys.length ||
           size == rc_sequences_places(&u->keys) || size == u->packed.key_rows;
}

/* Batched products merge the samples' axis with the heads'. */
static bool counts_heads(const rc_user_tensors *u, int64_t size) {
    return size == u->c.heads || size == u->c.kv_heads || size == u->queries.samples * u->c.heads;
}

/* What the axes above 1 could run over. */
typedef struct {
    int axes, rows, heads, other;
    int64_t other_size;
} axis_counts;

static axis_counts count_axes(const unread_tensor *s) {
    const rc_user_tensors *u = s->user;
    axis_counts found = {0};
    int64_t rest = s->t.elements;
    /* The axes that the shape leaves out count as one. */
    for (int64_t axis = 0; rest > 1; axis++) {
        int64_t size = axis < RC_MAX_AXES ? s->t.shape[axis] : rest;
        rest /= size;
        if (size == 1)
            continue;
        bool rows = counts_rows(u, size);
        bool heads = counts_heads(u, size);
        found.axes++;
        found.rows += rows;
        found.heads += heads;
        if (!rows && !heads && size != u->queries.samples && size != u->c.sequences) {
            found.other++;
            found.other_size = size;
        }
    }
    return found;
}

/* Among the results, heads and channels may have been merged. Among the inputs, that is a hidden
 * state. The gradients of k and v, or of all three, may be one tensor. */
static bool is_like_rows(const unread_tensor *s) {
    int64_t stacked = 0;
    for (int t = RC_DOUT; t >= RC_Q; t--) {
        const rc_stored_tensor like = rc_user_rows_shape(s->user, t);
        stacked += t < RC_DOUT ? like.elements : 0;
        if ((s->t.elements == like.elements || s->t.elements == stacked) &&
            (s->file == s->files->got ||
             (s->t.axes >= 2 &&
              s->t.shape[rc_min(s->t.axes, RC_MAX_AXES) - 1] == like.shape[like.axes - 1])))
            return true;
    }
    return false;
}

/* Beside a dout, such an input is some other activation. Under --forward-only it is taken for a
 * gradient. */
static concern concern_of_rows(const unread_tensor *s) {
    bool matters = !s->files->roles[RC_DOUT].file || s->file == s->files->got;
    return matters && !s->request->forward_only ? ROWS : HARMLESS;
}

/* Floats that add up to the rows, or end in their number, may be lengths or offsets. */
static bool is_list_of_borders(const unread_tensor *s) {
    const rc_user_tensors *u = s->user;
    rc_pool scratch = {0};
    rc_error unreadable;
    double *values = NULL, sum = 0;
    bool whole =
        s->t.elements <= rc_sequences_places(&u->keys) + 1 &&
        rc_safetensors_load(&s->file->data, &s->t, &scratch, &values, &unreadable) == RC_OK;
    for (int64_t i = 0; whole && i < s->t.elements; i++) {
        whole = values[i] >= 0 && values[i] <= RC_MAX_ROWS && values[i] == trunc(values[i]);
        sum += values[i];
    }
    bool borders = whole && (counts_rows(u, (int64_t)sum) ||
                             counts_rows(u, (int64_t)values[s->t.elements - 1]));
    rc_pool_free(&scratch);
    return borders;
}

/* A mask may have a column for the next token, or rows that were aligned for a kernel. */
static bool is_rounded_up(int64_t size, int64_t length) {
    return size == length + 1 || size == rc_round_up(length, 8) || size == rc_round_up(length, 16);
}

/* A mask, a bias, slopes and lse run over samples, heads and rows alone. Beside the heads, one more
 * axis may be the longest length, or a table's distances. */
static concern concern_of_floats(const unread_tensor *s) {
    axis_counts found = count_axes(s);
    if (found.other == 1 && found.axes > 1 &&
        is_rounded_up(found.other_size, s->user->keys.length)) {
        found.other--;
        found.rows++;
    }
    if (found.axes == 0)
        return s->t.axes > 0 && s->user->c.heads == 1 ? SINKS : HARMLESS;
    if (found.axes == 1 && s->t.elements == rc_user_rows_shape(s->user, RC_LSE).elements &&
        found.rows == 0)
        return LSE;
    if (found.other > (found.heads > 0))
        return found.axes == 1 && is_list_of_borders(s) ? BORDERS : HARMLESS;
    if (found.rows > 0 && found.rows + found.other > 1)
        return SCORES;
    if (found.heads > 0)
        return found.axes == 1 && found.rows == 0 ? SINKS : LSE;
    return found.rows > 0 && s->file == s->files->got ? LSE : BORDERS;
}

/* By chance, a bias or an lse may have as many elements as q. */
static bool could_be_other_than_rows(const unread_tensor *s) {
    const int64_t *end = s->t.shape + rc_min(s->t.axes, RC_MAX_AXES);
    return s->t.axes > RC_MAX_AXES || s->t.axes < 2 ||
           s->t.elements == rc_user_rows_shape(s->user, RC_LSE).elements ||
           (end[-2] == s->user->queries.length && end[-1] == s->user->keys.length);
}

/* Any integers could be borders, a mask or a table of blocks. */
static concern concern_of(unread_tensor *s) {
    spell(s);
    if (s->t.elements == 0 || is_bystander(s))
        return HARMLESS;
    concern named = concern_by_name(s);
    if (named != HARMLESS)
        return named;
    if (rc_stored_is_integer(&s->t))
        return s->t.axes == 0 ? SETTING : count_axes(s).rows > 1 ? SCORES : BORDERS;
    if (is_like_rows(s) && (concern_of_rows(s) == ROWS || !could_be_other_than_rows(s)))
        return concern_of_rows(s);
    return concern_of_floats(s);
}

static void describe(const unread_tensor *s, concern found, rc_error *err) {
    const rc_name_text name = rc_stored_name(s->t.name), type = rc_stored_name(s->t.type);
    const char *role = found == MISPLACED ? name.text : concerns[found].role;
    rc_error_set(err, "%s: \"%s\", %.20s %s, was not read, and %s give", s->file->path, name.text,
                 type.text, rc_stored_shape(&s->t).text, concerns[found].what);
    if (role)
        rc_error_set(err, "%s --names %s=%s, and otherwise", err->message, role, name.text);
    rc_error_set(err, "%s --ignore %s", err->message, name.text);
}

rc_status rc_unread_check(const rc_user_request *request, const rc_user_files *files,
                          const rc_user_tensors *user, rc_error *err) {
    enum { MOST_NAMED = 12 };
    int64_t count = 0;
    for (const rc_user_file *file = files->each; file < files->each + files->count; file++)
        for (const char *name = NULL; (name = rc_safetensors_next(&file->data, name));) {
            rc_use use = rc_user_file_fate(file, name);
            unread_tensor s = {request, files, user, file,
                               .t = rc_safetensors_find(&file->data, name)};
            concern found = use == RC_USE_MISPLACED ? MISPLACED
                            : use == RC_USE_UNKNOWN ? concern_of(&s)
                                                    : HARMLESS;
            if (found == HARMLESS)
                continue;
            if (count++ == 0)
                describe(&s, found, err);
            else if (count <= MOST_NAMED)
                rc_error_set(err, "%s%s%s", err->message,
                             count == 2 ? ". These need --names or --ignore too: " : ", ",
                             rc_stored_name(name).text);
        }
    if (count > MOST_NAMED)
        rc_error_set(err, "%s and %" PRId64 " more", err->message, count - MOST_NAMED);
    return count > 0 ? RC_INVALID : RC_OK;
}
