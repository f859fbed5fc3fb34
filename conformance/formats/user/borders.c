#include "conformance/formats/user/borders.h"

#include "conformance/formats/stored_results.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

int64_t rc_sequences_total(const rc_sequences *s) {
    int64_t total = 0;
    for (int64_t i = 0; i < s->count; i++)
        total += s->lengths[i];
    return total;
}

int64_t rc_sequences_in_sample(const rc_sequences *s, int64_t sample) {
    if (!s->is_token)
        return s->length;
    int64_t tokens = 0;
    for (int64_t i = 0; i < s->length; i++)
        tokens += s->is_token[sample * s->length + i];
    return tokens;
}

rc_status rc_borders_new_flags(const rc_sequences *s, rc_pool *pool, bool **is_token,
                               rc_error *err) {
    RC_TRY(rc_memory_check((double)rc_sequences_places(s), err));
    *is_token = rc_pool_zeros(pool, rc_sequences_places(s), sizeof **is_token);
    return *is_token ? RC_OK : RC_OUT_OF_MEMORY(err);
}

static bool is_count(double x) {
    return x >= 0 && x <= RC_MAX_ROWS && x == trunc(x);
}

/* Appends the lengths in `values[first..end)`, and adds them to *total. */
static rc_status append_lengths(const rc_role *list, const double *values, int64_t first,
                                int64_t end, int64_t *lengths, int64_t *count, int64_t *total,
                                rc_error *err) {
    const char *name = list->stored.name;
    bool offsets = list->category != RC_ROLE_LENGTHS;
    /* NeMo and TransformerEngine fill a list up to its fixed size with -1. */
    while (end > first + 1 && values[end - 1] == -1)
        end--;
    if (offsets && values[first] != 0)
        return RC_FAIL(err, RC_INVALID, "%s starts at %.17g, not 0", name, values[first]);
    for (int64_t i = first + offsets; i < end; i++) {
        double length = offsets ? values[i] - values[i - 1] : values[i];
        if (offsets && !(is_count(length) && is_count(values[i])))
            return RC_FAIL(err, RC_INVALID,
                           "%s[%" PRId64 "] is %.17g after %.17g; it must rise in whole "
                           "numbers to the number of rows",
                           name, i, values[i], values[i - 1]);
        if (!is_count(length))
            return RC_FAIL(err, RC_INVALID, "%s[%" PRId64 "] is %.17g, which is no length", name, i,
                           length);
        lengths[(*count)++] = (int64_t)length;
        *total += (int64_t)length;
    }
    return RC_OK;
}

rc_status rc_borders_read_list(const rc_role *list, rc_pool *pool, rc_sequences *s, rc_error *err) {
    const rc_stored_tensor *t = &list->stored;
    int64_t extra = list->category != RC_ROLE_LENGTHS;
    bool by_sample = t->axes == 2 && t->shape[0] == s->samples;
    int64_t rows = by_sample ? s->samples : 1, width = t->elements / rows;
    if ((t->axes > 1 && !by_sample) || width <= extra || t->elements > RC_MAX_SEQUENCES + extra)
        return RC_FAIL(err, RC_INVALID,
                       "%s must have the shape [sequences%s], or a row of that for each of %" PRId64
                       " samples, for 1 to %d sequences; it has %s",
                       t->name, extra ? " + 1" : "", s->samples, RC_MAX_SEQUENCES,
                       rc_stored_shape(t).text);
    double *values;
    RC_TRY(rc_safetensors_load(&list->file->data, t, pool, &values, err));
    int64_t *lengths = rc_pool_alloc(pool, t->elements, sizeof *lengths), count = 0;
    int64_t *totals = rc_pool_zeros(pool, rows, sizeof *totals);
    if (!lengths || !totals)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t row = 0; row < rows; row++)
        RC_TRY(append_lengths(list, values, row * width, (row + 1) * width, lengths, &count,
                              &totals[row], err));
    if (count == 0)
        return RC_FAIL(err, RC_INVALID, "%s holds no sequence", t->name);
    s->count = count;
    s->lengths = lengths;
    s->sample_tokens = by_sample && s->batched ? totals : NULL;
    s->origin = t->name;
    return RC_OK;
}

rc_status rc_borders_read_mask(const rc_role *mask, rc_pool *pool, rc_sequences *s, rc_error *err) {
    const rc_stored_tensor *t = &mask->stored;
    if (t->axes != 2 || t->shape[0] != s->samples || t->shape[1] != s->length)
        return RC_FAIL(err, RC_INVALID,
                       "%s must have the shape [batch, length], here [%" PRId64 ", %" PRId64 "]",
                       t->name, s->samples, s->length);
    double *values;
    bool *is_token, *is_hidden;
    RC_TRY(rc_safetensors_load(&mask->file->data, t, pool, &values, err));
    RC_TRY(rc_borders_new_flags(s, pool, &is_token, err));
    RC_TRY(rc_borders_new_flags(s, pool, &is_hidden, err));
    int64_t last = -1; /* the place of the latest 1 */
    for (int64_t i = 0; i < t->elements; i++) {
        if (values[i] == 0)
            continue;
        bool after_hole = last >= i - i % s->length && last != i - 1;
        if (values[i] != 1 || (after_hole && !mask->of_keys))
            return RC_FAIL(
                err, RC_INVALID, "%s[%" PRId64 ", %" PRId64 "] is %g; a sample must be %s%s%s",
                t->name, i / s->length, i % s->length, values[i],
                mask->of_keys ? "1s for tokens, and 0s for padding and hidden keys"
                              : "one run of 1s, with 0s only before and after it",
                values[i] == 2 ? "; if it numbers documents, give --names segment_ids=" : "",
                values[i] == 2 ? t->name : "");
        while (after_hole && s->batched && ++last < i) {
            is_token[last] = is_hidden[last] = true;
            s->is_hidden = is_hidden;
        }
        is_token[last = i] = true;
    }
    /* An additive mask without padding looks just so. */
    if (last < 0 && t->elements > 0)
        return RC_FAIL(err, RC_INVALID, "%s is all 0; it must be 1 for a token and 0 for padding",
                       t->name);
    s->is_token = is_token;
    s->padding_origin = t->name;
    return RC_OK;
}

rc_status rc_borders_read_padded(const rc_role *offsets, rc_pool *pool, rc_sequences *s,
                                 rc_error *err) {
    const char *name = offsets->stored.name;
    rc_sequences stored = *s;
    RC_TRY(rc_borders_read_list(offsets, pool, &stored, err));
    if (!s->lengths || s->count != stored.count)
        return RC_FAIL(err, RC_INVALID,
                       "%s places %" PRId64 " sequences, and needs as many real lengths, as from "
                       "cu_seqlens",
                       name, stored.count);
    if (rc_sequences_total(&stored) > rc_sequences_places(s))
        return RC_FAIL(err, RC_INVALID, "%s covers %" PRId64 " rows, but there are %" PRId64, name,
                       rc_sequences_total(&stored), rc_sequences_places(s));
    bool *is_token;
    RC_TRY(rc_borders_new_flags(s, pool, &is_token, err));
    for (int64_t i = 0, place = 0; i < s->count; place += stored.lengths[i++]) {
        if (s->lengths[i] > stored.lengths[i])
            return RC_FAIL(err, RC_INVALID,
                           "%s gives sequence %" PRId64 " only %" PRId64 " rows for the %" PRId64
                           " tokens of %s",
                           name, i, stored.lengths[i], s->lengths[i], s->origin);
        memset(is_token + place, true, s->lengths[i]);
    }
    s->is_token = is_token;
    s->padding_origin = name;
    return RC_OK;
}
