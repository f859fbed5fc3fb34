#include "conformance/formats/user/sequences.h"

#include "conformance/formats/user/ids.h"
#include "reference/base/integer.h"

#include <inttypes.h>
#include <string.h>

/* The queries or the keys, while they are worked out. */
typedef struct {
    const rc_user_files *files;
    rc_notes *notes;
    bool of_keys;
    rc_sequences *s;
} side;

static const rc_role *next(const side *x, rc_role_type category, const rc_role *after) {
    return rc_user_files_next(x->files, category, x->of_keys, after);
}

static rc_status offer_ignore(const rc_role *role, rc_status status, rc_error *err) {
    if (status != RC_INVALID)
        return status;
    return RC_FAIL(err, status, "%s (--ignore %s leaves it unread)", err->message,
                   role->stored.name);
}

static void take_lengths(rc_sequences *to, const rc_sequences *from) {
    to->count = from->count;
    to->lengths = from->lengths;
    to->sample_tokens = from->sample_tokens;
    to->origin = from->origin;
    to->is_inferred = from->is_inferred;
}

static void take_padding(rc_sequences *to, const rc_sequences *from) {
    to->is_token = from->is_token;
    to->is_hidden = from->is_hidden;
    to->padding_origin = from->padding_origin;
}

static bool have_same_lengths(const rc_sequences *a, const rc_sequences *b) {
    return a->lengths && b->lengths && a->count == b->count &&
           memcmp(a->lengths, b->lengths, a->count * sizeof(int64_t)) == 0;
}

/* The first token after `token` at which a sequence ends, or -1. *i and *end are the walk's. */
static int64_t next_end(const rc_sequences *s, int64_t token, int64_t *i, int64_t *end) {
    while (*end <= token && *i < s->count)
        *end += s->lengths[(*i)++];
    return *end > token ? *end : -1;
}

/* Takes the lengths that were found, or holds them to the known ones. Ids cannot show an empty
 * sequence, so those do not count. With `coarser`, the found ones may lack borders. */
static rc_status merge_lengths(rc_sequences *known, const rc_sequences *found, bool coarser,
                               rc_error *err) {
    if (!known->lengths) {
        take_lengths(known, found);
        return RC_OK;
    }
    int64_t i = 0, j = 0, known_end = 0, found_end = 0;
    for (int64_t token = 0; token >= 0;) {
        int64_t a = next_end(known, token, &i, &known_end);
        int64_t b = next_end(found, token, &j, &found_end);
        bool known_first = b < 0 || (a >= 0 && a < b);
        if (a != b && !(coarser && known_first))
            return RC_FAIL(err, RC_INVALID,
                           "%s differs from %s: only %s ends a sequence after %" PRId64 " tokens",
                           found->origin, known->origin, (known_first ? known : found)->origin,
                           known_first ? a : b);
        token = a;
    }
    return RC_OK;
}

static rc_status merge_list(const side *x, const rc_role *list, rc_sequences *listed,
                            rc_error *err) {
    rc_sequences found = *listed;
    RC_TRY(rc_borders_read_list(list, x->notes->pool, &found, err));
    return merge_lengths(listed, &found, false, err);
}

/* What the side's offsets and lengths say. Under a flag, they need not even be sound. */
static rc_status read_lists(const side *x, rc_sequences *listed, rc_error *err) {
    *listed = (rc_sequences){x->s->samples, x->s->length, .batched = x->s->batched};
    for (rc_role_type category = RC_ROLE_OFFSETS; category <= RC_ROLE_LENGTHS; category++)
        for (const rc_role *list = NULL; (list = next(x, category, list));) {
            rc_status status = merge_list(x, list, listed, err);
            if (status == RC_INVALID && x->s->lengths)
                rc_notes_add(x->notes, "the given %s override %s: %s", x->s->origin,
                             list->stored.name, err->message);
            else
                RC_TRY(offer_ignore(list, status, err));
        }
    return RC_OK;
}

static void take_list(const side *x, const rc_sequences *listed) {
    rc_error difference;
    if (!x->s->lengths)
        take_lengths(x->s, listed);
    else if (listed->lengths && merge_lengths(x->s, listed, false, &difference) != RC_OK)
        rc_notes_add(x->notes, "the given %s override %s, which differs", x->s->origin,
                     listed->origin);
}

static rc_status read_all_lists(const side *q, const side *k, rc_error *err) {
    rc_sequences of_q, of_k;
    RC_TRY(read_lists(q, &of_q, err));
    RC_TRY(read_lists(k, &of_k, err));
    bool same_rows = of_q.length == of_k.length;
    const rc_role *lengths = next(q, RC_ROLE_LENGTHS, NULL);
    if (!same_rows && lengths && strcmp(lengths->name, "seqlens") == 0 && !of_k.lengths &&
        !k->s->lengths && !next(k, RC_ROLE_MASK, NULL))
        return RC_FAIL(err, RC_INVALID,
                       "q and k differ in length, and %s may be of either; give --names "
                       "seqlens_q=%s or --names seqlens_k=%s",
                       lengths->stored.name, lengths->stored.name, lengths->stored.name);
    if (same_rows && !of_q.lengths && !k->s->lengths && next(k, RC_ROLE_OFFSETS, NULL))
        take_lengths(&of_q, &of_k);
    /* Keys that the file does not set apart from the queries follow the queries' flag too. */
    if (same_rows && q->s->lengths && !k->s->lengths && have_same_lengths(&of_q, &of_k))
        take_lengths(&of_k, q->s);
    take_list(q, &of_q);
    take_list(k, &of_k);
    return RC_OK;
}

/* The lengths must cover the tokens, and no sequence may cross from one sample to the next. */
static rc_status check_fit(const rc_sequences *s, const char *holder, rc_error *err) {
    int64_t tokens = 0;
    for (int64_t sample = 0; sample < s->samples; sample++)
        tokens += rc_sequences_in_sample(s, sample);
    if (rc_sequences_total(s) != tokens)
        return RC_FAIL(err, RC_INVALID, "%s covers %" PRId64 " tokens, but %s has %" PRId64 "%s%s",
                       s->origin, rc_sequences_total(s), holder, tokens, s->is_token ? " by " : "",
                       s->is_token ? s->padding_origin : "");
    for (int64_t sample = 0, i = 0; sample < s->samples; sample++) {
        int64_t unfilled = rc_sequences_in_sample(s, sample);
        if (s->sample_tokens && s->sample_tokens[sample] != unfilled)
            return RC_FAIL(err, RC_INVALID,
                           "%s covers %" PRId64 " tokens of sample %" PRId64 ", which has %" PRId64,
                           s->origin, s->sample_tokens[sample], sample, unfilled);
        while (unfilled > 0)
            unfilled -= s->lengths[i++];
        if (unfilled < 0)
            return RC_FAIL(err, RC_INVALID,
                           "%s makes sequence %" PRId64 " run past the end of sample %" PRId64,
                           s->origin, i - 1, sample);
    }
    return RC_OK;
}

/* Beside packed rows, a mask is of the batch that they were taken from. */
static rc_status check_mask_of_packed(const side *x, const rc_role *mask, rc_error *err) {
    const rc_stored_tensor *t = &mask->stored;
    if (!x->s->origin || t->axes != 2 || t->elements == 0)
        return RC_FAIL(err, RC_INVALID,
                       "%s goes with q of [batch, length, heads, dim]; for packed rows, give "
                       "cu_seqlens or lengths",
                       t->name);
    rc_sequences batch = {.samples = t->shape[0], .length = t->shape[1]};
    take_lengths(&batch, x->s);
    RC_TRY(rc_borders_read_mask(mask, x->notes->pool, &batch, err));
    return check_fit(&batch, "the batch", err);
}

/* Where k is longer, attention_mask is the keys'. If its last places are all tokens, so are the
 * queries, whether they are those places or another text. */
static rc_status check_queries_are_plain(const rc_sequences *queries, const rc_sequences *keys,
                                         rc_error *err) {
    for (int64_t sample = 0; sample < keys->samples; sample++)
        for (int64_t back = 1; back <= rc_min(queries->length, keys->length); back++)
            if (!keys->is_token[(sample + 1) * keys->length - back])
                return RC_FAIL(err, RC_INVALID,
                               "%s pads the keys of sample %" PRId64 ", and does not say which "
                               "queries are padding; add a query_mask, or give lengths",
                               keys->padding_origin, sample);
    return RC_OK;
}

static rc_status read_mask(const side *x, rc_error *err) {
    const rc_role *mask = next(x, RC_ROLE_MASK, NULL);
    if (!mask || !x->s->batched)
        return RC_OK;
    return offer_ignore(mask, rc_borders_read_mask(mask, x->notes->pool, x->s, err), err);
}

static rc_status merge_padded(const side *x, const rc_role *offsets, rc_error *err) {
    rc_sequences found = *x->s;
    RC_TRY(rc_borders_read_padded(offsets, x->notes->pool, &found, err));
    if (x->s->is_token && memcmp(x->s->is_token, found.is_token, rc_sequences_places(&found)) != 0)
        return RC_FAIL(err, RC_INVALID, "%s and %s differ on which rows are padding",
                       found.padding_origin, x->s->padding_origin);
    take_padding(x->s, &found);
    return RC_OK;
}

/* Lengths that come one to a sample, or sample by sample, leave the rest of it as padding. */
static rc_status pad_on_the_right(const side *x, rc_error *err) {
    rc_sequences *s = x->s;
    const int64_t *tokens = s->sample_tokens         ? s->sample_tokens
                            : s->count == s->samples ? s->lengths
                                                     : NULL;
    if (!s->batched || !tokens || rc_sequences_total(s) == rc_sequences_places(s))
        return RC_OK;
    for (int64_t sample = 0; sample < s->samples; sample++)
        if (tokens[sample] > s->length)
            return RC_OK;
    bool *is_token;
    RC_TRY(rc_borders_new_flags(s, x->notes->pool, &is_token, err));
    for (int64_t sample = 0; sample < s->samples; sample++)
        memset(is_token + sample * s->length, true, tokens[sample]);
    s->is_token = is_token;
    s->padding_origin = s->origin;
    rc_notes_add(x->notes, "by %s, %" PRId64 " rows of %s are padding, on the right", s->origin,
                 rc_sequences_places(s) - rc_sequences_total(s), x->of_keys ? "k" : "q");
    return RC_OK;
}

static rc_status read_padded(const side *x, rc_error *err) {
    for (const rc_role *role = NULL; (role = next(x, RC_ROLE_PADDED_OFFSETS, role));)
        RC_TRY(offer_ignore(role, merge_padded(x, role, err), err));
    return RC_OK;
}

static rc_status infer_padding(const side *x, rc_error *err) {
    for (const rc_role *role = NULL; !x->s->is_token && (role = next(x, RC_ROLE_SEGMENTS, role));)
        RC_TRY(offer_ignore(role, rc_ids_read_padding(role, x->notes, x->s, err), err));
    return x->s->is_token ? RC_OK : pad_on_the_right(x, err);
}

static rc_status merge_ids(const side *x, const rc_role *ids, bool cached, rc_error *err) {
    rc_sequences found = *x->s;
    bool segments = ids->category == RC_ROLE_SEGMENTS;
    RC_TRY(segments ? rc_ids_read_segments(ids, x->notes->pool, &found, err)
                    : rc_ids_read_positions(ids, x->notes, &found, err));
    found.is_inferred = !segments;
    if (!x->s->lengths && found.count > found.samples)
        rc_notes_add(x->notes, "%s gives %" PRId64 " sequences", found.origin, found.count);
    return found.lengths ? merge_lengths(x->s, &found, cached && !segments, err) : RC_OK;
}

/* `count` sequences of one length, or if that is negative, a sequence for each sample. */
static rc_status make_lengths(const side *x, int64_t count, int64_t length, rc_error *err) {
    int64_t *lengths = rc_pool_alloc(x->notes->pool, count, sizeof *lengths);
    if (!lengths)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t i = 0; i < count; i++)
        lengths[i] = length >= 0 ? length : rc_sequences_in_sample(x->s, i);
    x->s->count = count;
    x->s->lengths = lengths;
    return RC_OK;
}

/* Queries that follow cached keys start anywhere, so with `cached` the positions of one sequence
 * may by chance count on from those of the last. */
static rc_status settle(const side *x, bool cached, rc_error *err) {
    RC_TRY(infer_padding(x, err));
    if (x->s->lengths)
        RC_TRY(check_fit(x->s, x->of_keys ? "k" : "q", err));
    for (rc_role_type category = RC_ROLE_SEGMENTS; category <= RC_ROLE_POSITIONS; category++)
        for (const rc_role *ids = NULL; (ids = next(x, category, ids));)
            RC_TRY(offer_ignore(ids, merge_ids(x, ids, cached, err), err));
    const rc_role *mask = next(x, RC_ROLE_MASK, NULL);
    if (mask && !x->s->batched)
        RC_TRY(offer_ignore(mask, check_mask_of_packed(x, mask, err), err));
    return x->s->lengths ? RC_OK : make_lengths(x, x->s->samples, -1, err);
}

static rc_status start(const side *x, rc_error *err) {
    const rc_role *tokens = next(x, RC_ROLE_TOKENS, NULL);
    if (tokens)
        RC_TRY(offer_ignore(tokens, rc_ids_check_tokens(tokens, x->notes->pool, x->s, err), err));
    return read_mask(x, err);
}

static rc_status check_counts(const rc_sequences *queries, const rc_sequences *keys,
                              rc_error *err) {
    if (keys->count == queries->count)
        return RC_OK;
    return RC_FAIL(err, RC_INVALID,
                   "q has %" PRId64 " sequences and k has %" PRId64 "; give the lengths of "
                   "both, as cu_seqlens_q and cu_seqlens_k or as lengths and kv_lengths",
                   queries->count, keys->count);
}

rc_status rc_sequences_find(const rc_user_files *files, rc_notes *notes, rc_sequences *queries,
                            rc_sequences *keys, rc_error *err) {
    const side q = {files, notes, false, queries}, k = {files, notes, true, keys};
    bool same_rows = queries->length == keys->length;
    bool one_for_all = keys->lengths && keys->count == 1;
    RC_TRY(start(&q, err));
    RC_TRY(start(&k, err));
    RC_TRY(read_all_lists(&q, &k, err));
    bool one_text = same_rows && !queries->is_token;
    if (one_text)
        take_padding(queries, keys);
    else if (keys->is_token && !queries->is_token && !queries->lengths)
        RC_TRY(check_queries_are_plain(queries, keys, err));
    RC_TRY(read_padded(&q, err));
    RC_TRY(settle(&q, !same_rows, err));

    if (one_for_all)
        RC_TRY(make_lengths(&k, queries->count, keys->lengths[0], err));
    if (one_text && !keys->lengths)
        take_lengths(keys, queries);
    RC_TRY(read_padded(&k, err));
    if (one_text && !keys->is_token && have_same_lengths(queries, keys))
        take_padding(keys, queries);
    RC_TRY(settle(&k, false, err));
    return check_counts(queries, keys, err);
}
