#include "conformance/formats/user/masks.h"

#include "conformance/formats/stored_results.h"
#include "reference/problem/mask.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An additive mask hides a pair with this or less. */
static const double highest_hiding_value = -1e4;

/* The rows of a dense mask or of lists. A size of 1 serves all. */
typedef struct {
    int64_t samples, heads, queries, columns;
} mask_shape;

static bool serves(int64_t size, int64_t wanted) {
    return size == 1 || size == wanted;
}

static rc_status find_dense_shape(const rc_stored_tensor *t, mask_shape wanted, mask_shape *shape,
                                  rc_error *err) {
    const int64_t *last = t->shape + rc_clamp(t->axes, 2, 4) - 2, first = t->shape[0];
    bool by_head = t->axes == 3 && first != wanted.samples;
    *shape = (mask_shape){t->axes > 2 && !by_head ? first : 1,
                          t->axes == 4 ? t->shape[1]
                          : by_head    ? first
                                       : 1,
                          last[0], last[1]};
    if (t->axes == 3 && first > 1 && first == wanted.samples && first == wanted.heads)
        return RC_FAIL(err, RC_INVALID,
                       "%s has shape %s, whose first axis may be the batch or the heads; save it "
                       "with four axes",
                       t->name, rc_stored_shape(t).text);
    if (t->axes >= 2 && t->axes <= 4 && serves(shape->samples, wanted.samples) &&
        serves(shape->heads, wanted.heads) && serves(shape->queries, wanted.queries) &&
        shape->columns == wanted.columns)
        return RC_OK;
    bool of_keys = t->axes == 2 && first == wanted.samples && t->shape[1] == wanted.columns;
    return RC_FAIL(err, RC_INVALID,
                   "%s has shape %s, not [%" PRId64 ", %" PRId64 "] (queries, keys) or [%" PRId64
                   " or 1, %" PRId64 " or 1, %" PRId64 " or 1, %" PRId64
                   "] (batch, heads, queries, keys); %s%s",
                   t->name, rc_stored_shape(t).text, wanted.queries, wanted.columns, wanted.samples,
                   wanted.heads, wanted.queries, wanted.columns,
                   of_keys ? "if it is [batch, keys], give --names attention_mask="
                           : "if it was not used, give --ignore ",
                   t->name);
}

static rc_status find_list_shape(const rc_stored_tensor *t, const rc_sequences *queries,
                                 mask_shape *shape, rc_error *err) {
    bool flat = t->axes == 2 && t->shape[0] == rc_sequences_places(queries);
    bool batched =
        t->axes == 3 && t->shape[0] == queries->samples && t->shape[1] == queries->length;
    if (!rc_stored_is_integer(t) || !(flat || batched))
        return RC_FAIL(err, RC_INVALID,
                       "%s is %.20s %s, not integers of shape [%" PRId64 ", N] (rows, listed keys)",
                       t->name, t->type, rc_stored_shape(t).text, rc_sequences_places(queries));
    *shape = (mask_shape){queries->samples, 1, queries->length, t->shape[t->axes - 1]};
    return RC_OK;
}

static rc_status find_shape(const rc_role *role, int64_t heads, const rc_sequences *queries,
                            const rc_sequences *keys, mask_shape *shape, rc_error *err) {
    const mask_shape wanted = {queries->samples, heads, queries->length, keys->length};
    return role->category == RC_ROLE_KEY_LISTS
               ? find_list_shape(&role->stored, queries, shape, err)
               : find_dense_shape(&role->stored, wanted, shape, err);
}

/* The tensors that have a row for each query. NULL at the end. */
static const rc_role *next_role(const rc_user_files *files, const rc_role *after) {
    const rc_role *role = after ? after + 1 : files->roles;
    while (role < files->roles + RC_ROLES && !(role->file && role->category >= RC_ROLE_DENSE_MASK))
        role++;
    return role < files->roles + RC_ROLES ? role : NULL;
}

rc_status rc_user_masks_check_shapes(const rc_user_files *files, int64_t heads,
                                     const rc_sequences *queries, const rc_sequences *keys,
                                     rc_error *err) {
    for (const rc_role *role = NULL; (role = next_role(files, role));)
        RC_TRY(find_shape(role, heads, queries, keys, &(mask_shape){0}, err));
    return RC_OK;
}

rc_status rc_user_masks_set_keys(const rc_user_files *files, json_t *keys, rc_error *err) {
    const rc_role *lists = rc_user_files_next(files, RC_ROLE_KEY_LISTS, true, NULL);
    int64_t top_k = json_integer_value(json_object_get(keys, "top_k"));
    if (rc_user_files_next(files, RC_ROLE_DENSE_MASK, true, NULL))
        json_object_update_missing_new(keys, json_pack("{sb}", "causal", false));
    if (lists && top_k > 0 && top_k != lists->stored.shape[lists->stored.axes - 1])
        return RC_FAIL(err, RC_INVALID, "%s has shape %s, and top_k is %" PRId64,
                       lists->stored.name, rc_stored_shape(&lists->stored).text, top_k);
    if (!lists && top_k > 0)
        return RC_FAIL(err, RC_INVALID,
                       "top_k needs the lists that your code used; save them as key_indices");
    if (lists)
        json_object_del(keys, "top_k");
    return RC_OK;
}

/* Turns the rows of one tensor into a mask. */
typedef struct {
    const rc_case *c;
    const rc_sequences *queries, *keys;
    const int64_t *tokens_before; /* [key places + 1] */
    const rc_role *role;          /* NULL for the holes among the keys */
    mask_shape shape;
    double *values; /* one row's */
    int32_t *edges, edge_count;
    rc_gap_store store;
    int64_t sample, query; /* of that row in the file */
    rc_band own_keys;      /* of its sequence, in tokens */
    bool shows_any;
    bool finite; /* some pair is hidden by a finite value */
} reader;

/* Keys come in ascending order. */
static void show_key(reader *r, int64_t token) {
    if (r->edge_count == 0 || r->edges[r->edge_count - 1] != token) {
        r->edges[r->edge_count] = (int32_t)token;
        r->edge_count += 2;
    }
    r->edges[r->edge_count - 1] = (int32_t)token + 1;
}

static void take_holes(reader *r) {
    for (int64_t place = r->sample * r->keys->length; place < (r->sample + 1) * r->keys->length;
         place++)
        if (r->keys->is_token[place] && !r->keys->is_hidden[place])
            show_key(r, r->tokens_before[place]);
}

static rc_status take_dense_row(reader *r, rc_error *err) {
    const rc_stored_tensor *t = &r->role->stored;
    const double shown = rc_stored_is_float(t) ? 0 : 1;
    /* bf16 rounds -10^4 up. */
    const double hiding = shown == 1
                              ? 0
                              : fmax(highest_hiding_value,
                                     rc_dtype_rounded(rc_stored_dtype(t), highest_hiding_value));
    for (int64_t j = 0, place = r->sample * r->keys->length; j < r->keys->length; j++, place++) {
        double value = r->values[j];
        if (value != shown && !(shown == 1 ? value == 0 : value <= hiding))
            return RC_FAIL(
                err, RC_INVALID, "%s holds %g for query %" PRId64 " and key %" PRId64 ", %s",
                t->name, value, r->query, j,
                shown == 1
                    ? "and a mask of integers is 1 where a pair is visible and 0 where it is not"
                    : "so it is a bias, which is not supported; a mask is bool, or 0 where a pair "
                      "is visible and at most -10^4 where it is not");
        r->finite |= value < 0 && isfinite(value);
        if (value == shown && rc_sequences_has_token(r->keys, place))
            show_key(r, r->tokens_before[place]);
    }
    return RC_OK;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Lists with a batch axis count each sample's keys from 0, padding included. */
static rc_status take_list(reader *r, rc_error *err) {
    const rc_stored_tensor *t = &r->role->stored;
    bool by_place = t->axes == 3;
    qsort(r->values, r->shape.columns, sizeof *r->values, ascending);
    for (const double *value = r->values; value < r->values + r->shape.columns; value++) {
        if (*value == -1)
            continue;
        bool in_range =
            *value >= 0 && *value < (double)(by_place ? r->keys->length : r->own_keys.hi);
        int64_t index =
            in_range ? (int64_t)*value + (by_place ? r->sample * r->keys->length : 0) : 0;
        if (in_range && by_place && !rc_sequences_has_token(r->keys, index))
            continue;
        const char *fault = !in_range || (!by_place && index < r->own_keys.lo)
                                ? "which is no key of that query's sequence; keys count on from "
                                  "one sequence to the next, and -1 fills up a list"
                            : value > r->values && *value == value[-1] ? "twice"
                                                                       : NULL;
        if (fault)
            return RC_FAIL(err, RC_INVALID, "row %" PRId64 " of %s lists %.17g, %s",
                           r->sample * r->queries->length + r->query, t->name, *value, fault);
        show_key(r, by_place ? r->tokens_before[index] : index);
    }
    return RC_OK;
}

static rc_status read_row(reader *r, int64_t head, rc_runs *keys, rc_error *err) {
    const mask_shape s = r->shape;
    r->edge_count = 0;
    if (r->role) {
        int64_t row = (r->sample % s.samples * s.heads + head) * s.queries + r->query % s.queries;
        const rc_stored_tensor part = rc_stored_part(&r->role->stored, row * s.columns, s.columns);
        RC_TRY(rc_safetensors_read(&r->role->file->data, &part, r->values, err));
        RC_TRY(r->role->category == RC_ROLE_KEY_LISTS ? take_list(r, err) : take_dense_row(r, err));
        r->shows_any |= r->edge_count > 0;
    } else {
        take_holes(r);
    }
    *keys = rc_gap_store_keep(&r->store, r->edges, r->edge_count);
    return RC_OK;
}

/* Block diffusion and shared prefixes start their positions again within one sequence. */
static rc_status check_inferred_borders(const reader *r, const rc_runs *keys, rc_error *err) {
    if (!r->role || !r->queries->is_inferred || keys->lo == keys->hi ||
        (keys->lo >= r->own_keys.lo && keys->hi <= r->own_keys.hi))
        return RC_OK;
    return RC_FAIL(err, RC_INVALID,
                   "%s lets query %" PRId64
                   " see past a border at which %s starts again; if those are no documents, give "
                   "--ignore %s, and if they are, their --lengths",
                   r->role->stored.name, r->query, r->queries->origin, r->queries->origin);
}

static rc_status read_head(reader *r, int64_t head, rc_runs *rows, rc_error *err) {
    int64_t last_sample = -1, sequence = -1, end = 0;
    r->own_keys = (rc_band){0, 0};
    for (int64_t place = 0, token = 0; place < rc_sequences_places(r->queries); place++) {
        if (!rc_sequences_has_token(r->queries, place))
            continue;
        while (token >= end) {
            end += r->c->lengths[++sequence];
            r->own_keys =
                (rc_band){r->own_keys.hi, r->own_keys.hi + rc_case_kv_length(r->c, sequence)};
        }
        r->sample = place / r->queries->length;
        r->query = place % r->queries->length;
        if (r->shape.queries == 1 && r->sample == last_sample)
            rows[token] = rows[token - 1];
        else
            RC_TRY(read_row(r, head, &rows[token], err));
        RC_TRY(check_inferred_borders(r, &rows[token], err));
        last_sample = r->sample;
        token++;
    }
    return RC_OK;
}

static void note_difference(void *context, rc_span tokens, int sign) {
    (void)tokens, (void)sign;
    *(bool *)context = true;
}

/* A mask is often expanded over heads that it does not tell apart. */
static void join_equal_heads(rc_mask *mask) {
    rc_mask_group *last = mask->groups;
    for (const rc_mask_group *g = last + 1; g < mask->groups + mask->group_count; g++) {
        bool differ = false;
        for (int64_t query = 0; !differ && query < mask->queries; query++)
            rc_runs_compare(&last->of_query[query], &g->of_query[query], note_difference, &differ);
        if (differ)
            *++last = *g;
        last->heads.hi = g->heads.hi;
    }
    mask->group_count = last + 1 - mask->groups;
}

static void note_empty_rows(const reader *r, const rc_mask *mask, rc_notes *notes) {
    int64_t empty = 0;
    for (int64_t query = 0; query < mask->queries; query++)
        empty += rc_runs_number(&mask->groups->of_query[query]) == 0;
    if (empty > 0 && r->finite)
        rc_notes_add(notes,
                     "%s hides every key from %" PRId64
                     " queries, whose out is then 0; code that adds a finite mask "
                     "gives them weights, so if they are padding, mark them with query_mask",
                     mask->origin, empty);
}

static rc_status read_mask(reader *r, rc_notes *notes, rc_pool *scratch, rc_mask *mask,
                           rc_error *err) {
    bool starts_group[RC_MAX_HEADS];
    r->shape = (mask_shape){1, 1, 1, 0};
    if (r->role)
        RC_TRY(find_shape(r->role, r->c->heads, r->queries, r->keys, &r->shape, err));
    memset(starts_group, r->shape.heads > 1, sizeof starts_group);
    *mask = rc_mask_of_groups(r->c, starts_group, notes->pool);
    mask->origin = r->role ? r->role->name : "attention_mask";
    r->values = rc_pool_alloc(scratch, r->shape.columns, sizeof *r->values);
    for (int64_t head = 0; r->values && head < mask->group_count && !notes->pool->exhausted;
         head++) {
        rc_runs *rows = mask->groups[head].of_query =
            rc_pool_zeros(notes->pool, mask->queries, sizeof *rows);
        if (rows)
            RC_TRY(read_head(r, head, rows, err));
    }
    if (!r->values || notes->pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    if (r->role && r->role->category == RC_ROLE_DENSE_MASK && !r->shows_any && mask->queries > 0 &&
        mask->keys > 0)
        return RC_FAIL(err, RC_INVALID, "%s hides every pair; if it is additive, save it as floats",
                       r->role->stored.name);
    join_equal_heads(mask);
    note_empty_rows(r, mask, notes);
    return RC_OK;
}

static rc_status read_all(const rc_user_files *files, reader common, rc_notes *notes,
                          rc_pool *scratch, rc_case *c, rc_error *err) {
    int64_t places = rc_sequences_places(common.keys),
            *before = rc_pool_zeros(scratch, places + 1, sizeof *before);
    rc_mask *masks = rc_pool_alloc(notes->pool, RC_ROLES, sizeof *masks);
    common.tokens_before = before;
    common.edges = rc_pool_alloc(scratch, places + 1, sizeof *common.edges);
    if (!before || !masks || !common.edges)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t place = 0; place < places; place++)
        before[place + 1] = before[place] + rc_sequences_has_token(common.keys, place);
    c->given = masks;
    for (const rc_role *role = NULL; (role = next_role(files, role));) {
        reader r = common;
        r.role = role;
        RC_TRY(rc_user_file_blame(
            role->file, read_mask(&r, notes, scratch, &masks[c->given_count++], err), err));
    }
    if (common.keys->is_hidden)
        RC_TRY(read_mask(&common, notes, scratch, &masks[c->given_count++], err));
    return rc_case_check(c, err);
}

rc_status rc_user_masks_read(const rc_user_files *files, const rc_sequences *queries,
                             const rc_sequences *keys, rc_notes *notes, rc_case *c, rc_error *err) {
    if (!keys->is_hidden && !next_role(files, NULL))
        return RC_OK;
    if (keys->is_hidden)
        rc_notes_add(notes,
                     "the holes in %s were read as hidden keys, which keep their positions and "
                     "their queries",
                     keys->padding_origin);
    rc_pool scratch = {0};
    rc_status status = read_all(files, (reader){c, queries, keys, .store.pool = notes->pool}, notes,
                                &scratch, c, err);
    rc_pool_free(&scratch);
    return status;
}
