#include "conformance/formats/user/ids.h"

#include "conformance/formats/stored_results.h"
#include "reference/base/integer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    const char *name;
    const double *values;
    int64_t count; /* the places, or the length if all samples share the ids */
} id_rows;

static int64_t id_at(const id_rows *ids, int64_t place) {
    return (int64_t)ids->values[place % ids->count];
}

static rc_status load_ids(const rc_role *role, const rc_sequences *s, rc_pool *pool, id_rows *ids,
                          rc_error *err) {
    const rc_stored_tensor *t = &role->stored;
    bool flat = t->axes == 1 || (t->axes == 2 && t->shape[0] == 1);
    if (flat ? t->elements != s->length && t->elements != rc_sequences_places(s)
             : t->axes != 2 || t->shape[0] != s->samples || t->shape[1] != s->length)
        return RC_FAIL(err, RC_INVALID,
                       "%s has shape %s, not [%" PRId64 ", %" PRId64
                       "] (batch, length) or [%" PRId64 "]",
                       t->name, rc_stored_shape(t).text, s->samples, s->length, s->length);
    double *values;
    RC_TRY(rc_safetensors_load(&role->file->data, t, pool, &values, err));
    /* Larger integers that differ may be the same double. */
    for (int64_t i = 0; i < t->elements; i++)
        if (!(fabs(values[i]) < 0x1p53) || values[i] != trunc(values[i]))
            return RC_FAIL(err, RC_INVALID, "%s holds %.17g, not a whole number below 2^53",
                           t->name, values[i]);
    *ids = (id_rows){t->name, values, t->elements};
    return RC_OK;
}

/* Whether an id is the last token's plus `step` for each row since. The ids in a hole of the mask
 * may be anything, and those after it may or may not count it. */
static bool goes_on(const id_rows *ids, int64_t step, const rc_sequences *s, int64_t last,
                    int64_t place) {
    bool after_hole = s->is_hidden && s->is_hidden[place - 1];
    int64_t id = id_at(ids, place), before = id_at(ids, last);
    return (after_hole && id == before + step) ||
           (id == before + step * (place - last) && (step > 0 || place == last + 1));
}

/* Cuts the tokens where a sample starts, and where the ids do not go on. A sample of padding alone
 * is an empty sequence. starts[i] is the place of sequence i. */
static rc_status cut_runs(const id_rows *ids, int64_t step, rc_pool *pool, rc_sequences *s,
                          int64_t **starts, rc_error *err) {
    int64_t most = rc_sequences_places(s) + s->samples, count = 0;
    RC_TRY(rc_memory_check(2.0 * (double)most * sizeof most, err));
    int64_t *lengths = rc_pool_zeros(pool, most, sizeof *lengths);
    *starts = rc_pool_alloc(pool, most, sizeof **starts);
    if (!lengths || !*starts)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t sample = 0; sample < s->samples; sample++) {
        int64_t first = sample * s->length, last = -1;
        for (int64_t place = first; place < first + s->length; place++) {
            if (!rc_sequences_has_token(s, place))
                continue;
            bool in_hole = s->is_hidden && s->is_hidden[place];
            if (last < 0 || (!in_hole && !goes_on(ids, step, s, last, place)))
                (*starts)[count++] = place;
            lengths[count - 1]++;
            last = in_hole ? last : place;
        }
        if (last < 0)
            (*starts)[count++] = first;
    }
    s->count = count;
    s->lengths = lengths;
    s->sample_tokens = NULL;
    s->origin = ids->name;
    return RC_OK;
}

/* How segment ids use 0. */
typedef struct {
    int64_t zeros, minus_ones;
    bool leads;       /* a sample starts with 0, and goes on to another id */
    bool follows;     /* it comes after another id */
    bool starts_at_1; /* a sample's first id is 1 */
    bool others_fall; /* within a sample */
} zero_use;

static zero_use survey_zeros(const id_rows *ids, const rc_sequences *s) {
    zero_use use = {0};
    for (int64_t first = 0; first < rc_sequences_places(s); first += s->length) {
        int64_t latest = 0;
        use.starts_at_1 |= id_at(ids, first) == 1;
        for (int64_t place = first; place < first + s->length; place++) {
            int64_t id = id_at(ids, place);
            use.zeros += id == 0;
            use.minus_ones += id == -1;
            use.leads |= id != 0 && id_at(ids, first) == 0;
            use.follows |= id == 0 && latest != 0;
            use.others_fall |= id != 0 && id < latest;
            latest = id != 0 ? id : latest;
        }
    }
    return use;
}

/* MaxText and TransformerEngine count documents from 1, and pad with 0. Hugging Face counts from 0,
 * and JAX's kernels take any id for a document. Padding is not judged, so 0 is padding only where
 * the ids have that first form, or known lengths leave it no room. */
static rc_status decide_zero(const id_rows *ids, const zero_use *use, const rc_sequences *s,
                             bool *pads, rc_error *err) {
    bool counted = use->minus_ones == 0 && !use->others_fall;
    if (s->lengths)
        *pads = use->zeros > 0 &&
                rc_sequences_total(s) == rc_sequences_places(s) - use->minus_ones - use->zeros;
    else if (counted && use->leads && (use->follows || use->starts_at_1))
        return RC_FAIL(err, RC_INVALID,
                       "in %s, a 0 at a sample's start may be padding or the first document; save "
                       "an attention_mask too, or mark padding with -1",
                       ids->name);
    else if (counted && use->follows && !use->starts_at_1)
        return RC_FAIL(err, RC_INVALID,
                       "in %s, 0 may be padding or a document, as the other ids do not count from "
                       "1; save an attention_mask too, or mark padding with -1",
                       ids->name);
    else
        *pads = counted && use->follows;
    return RC_OK;
}

rc_status rc_ids_read_padding(const rc_role *segments, rc_notes *notes, rc_sequences *s,
                              rc_error *err) {
    id_rows ids;
    RC_TRY(load_ids(segments, s, notes->pool, &ids, err));
    const zero_use use = survey_zeros(&ids, s);
    bool zero_pads, *is_token;
    RC_TRY(decide_zero(&ids, &use, s, &zero_pads, err));
    if (!zero_pads && !s->lengths && use.minus_ones == 0 && use.zeros > 0)
        rc_notes_add(notes,
                     "id 0 of %s was read as a document; if it is padding, save an attention_mask "
                     "too, or mark it with -1",
                     ids.name);
    if (!zero_pads && use.minus_ones == 0)
        return RC_OK;
    RC_TRY(rc_borders_new_flags(s, notes->pool, &is_token, err));
    for (int64_t place = 0; place < rc_sequences_places(s); place++)
        is_token[place] = id_at(&ids, place) != -1 && (id_at(&ids, place) != 0 || !zero_pads);
    s->is_token = is_token;
    s->padding_origin = ids.name;
    rc_notes_add(notes, "id %d of %s was read as padding, in %" PRId64 " rows", zero_pads ? 0 : -1,
                 ids.name, use.minus_ones + (zero_pads ? use.zeros : 0));
    return RC_OK;
}

typedef struct {
    int64_t sample, id;
} segment;

static int by_sample_and_id(const void *left, const void *right) {
    const segment *a = left, *b = right;
    return a->sample != b->sample ? (a->sample > b->sample) - (a->sample < b->sample)
                                  : (a->id > b->id) - (a->id < b->id);
}

rc_status rc_ids_read_segments(const rc_role *segments, rc_pool *pool, rc_sequences *s,
                               rc_error *err) {
    id_rows ids;
    int64_t *starts, count = 0;
    RC_TRY(load_ids(segments, s, pool, &ids, err));
    RC_TRY(cut_runs(&ids, 0, pool, s, &starts, err));
    segment *runs = rc_pool_alloc(pool, s->count, sizeof *runs);
    if (!runs)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t i = 0; i < s->count; i++)
        if (s->lengths[i] > 0)
            runs[count++] = (segment){starts[i] / s->length, id_at(&ids, starts[i])};
    qsort(runs, count, sizeof *runs, by_sample_and_id);
    for (int64_t i = 0; i < count; i++)
        if (runs[i].id == -1)
            return RC_FAIL(
                err, RC_INVALID,
                "%s marks rows of sample %" PRId64 " as padding, with -1, and %s does not",
                ids.name, runs[i].sample, s->padding_origin ? s->padding_origin : "another tensor");
        else if (i > 0 && by_sample_and_id(&runs[i - 1], &runs[i]) == 0)
            return RC_FAIL(err, RC_INVALID,
                           "id %" PRId64 " of %s comes back later in sample %" PRId64
                           ". A kernel that compares ids joins the parts, which is not supported; "
                           "if yours keeps them apart, give each its own id",
                           runs[i].id, ids.name, runs[i].sample);
    return RC_OK;
}

/* Hugging Face starts a document at each step other than +1 when it builds a mask, and at each
 * lowest position when it calls FlashAttention. Only borders on which both agree are sure. */
static rc_status check_restarts(const id_rows *ids, const rc_sequences *s, const int64_t *starts,
                                rc_error *err) {
    for (int64_t first = 0, end = 0; first < s->count; first = end) {
        int64_t sample = starts[first] / s->length, lowest = INT64_MAX;
        for (; end < s->count && starts[end] / s->length == sample; end++)
            lowest = rc_min(lowest, id_at(ids, starts[end]));
        if (lowest < 0 && s->lengths[first] > 0)
            return RC_FAIL(err, RC_INVALID,
                           "%s holds %" PRId64 " in sample %" PRId64
                           "; if that marks padding, save an attention_mask too",
                           ids->name, lowest, sample);
        for (int64_t i = first + 1; i < end; i++)
            if (id_at(ids, starts[i]) != lowest)
                return RC_FAIL(err, RC_INVALID,
                               "%s goes from %" PRId64 " to %" PRId64 " at row %" PRId64
                               " of sample %" PRId64 ", which neither counts on nor starts again "
                               "at %" PRId64 "; put sharded rows in order, or save the borders as "
                               "cu_seqlens and padding as attention_mask",
                               ids->name, id_at(ids, starts[i] - 1), id_at(ids, starts[i]),
                               starts[i] % s->length, sample, lowest);
    }
    return RC_OK;
}

/* The most documents of one token that stand side by side at a sample's start or end. */
static int64_t singles_at_an_edge(const rc_sequences *s, const int64_t *starts) {
    int64_t most = 0;
    for (int64_t i = 0, run = 0; i < s->count; i++) {
        int64_t row = starts[i] % s->length;
        run = s->lengths[i] != 1 ? 0 : row == 0 ? 1 : run + 1;
        if (run == row + 1 || row == s->length - 1)
            most = rc_max(most, run);
    }
    return most;
}

/* Padding has one position throughout, and so looks like documents of one token. */
static rc_status check_for_padding(const rc_sequences *s, const int64_t *starts, rc_notes *notes,
                                   rc_error *err) {
    enum { MOST_LIKELY_SINGLES = 3 };
    int64_t singles = singles_at_an_edge(s, starts);
    if (singles > MOST_LIKELY_SINGLES)
        return RC_FAIL(err, RC_INVALID,
                       "%s repeats one position in %" PRId64 " rows at a sample's edge, which may "
                       "be padding or documents of one token; save an attention_mask or "
                       "cu_seqlens too",
                       s->origin, singles);
    if (singles > 0)
        rc_notes_add(notes,
                     "%s has documents of one token at a sample's edge; if they are padding, save "
                     "an attention_mask too",
                     s->origin);
    return RC_OK;
}

rc_status rc_ids_read_positions(const rc_role *positions, rc_notes *notes, rc_sequences *s,
                                rc_error *err) {
    id_rows ids;
    int64_t *starts;
    rc_sequences runs = *s;
    RC_TRY(load_ids(positions, s, notes->pool, &ids, err));
    RC_TRY(cut_runs(&ids, 1, notes->pool, &runs, &starts, err));
    if (runs.count == s->samples)
        return RC_OK;
    if (!s->lengths)
        RC_TRY(check_restarts(&ids, &runs, starts, err));
    if (!s->lengths && !s->is_token)
        RC_TRY(check_for_padding(&runs, starts, notes, err));
    *s = runs;
    return RC_OK;
}

rc_status rc_ids_check_tokens(const rc_role *tokens, rc_pool *pool, const rc_sequences *s,
                              rc_error *err) {
    id_rows ids;
    RC_TRY(load_ids(tokens, s, pool, &ids, err));
    for (int64_t place = 0; place < rc_sequences_places(s); place++)
        if (id_at(&ids, place) != place)
            return RC_FAIL(err, RC_INVALID,
                           "%s says that row %" PRId64 " is token %" PRId64
                           ", as in one rank's share; gather the tokens in their order first",
                           ids.name, place, id_at(&ids, place));
    return RC_OK;
}
