#include "conformance/files/sequences.h"

#include "reference/case.h"
#include "reference/integer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static rc_status read_offsets(const rc_safetensors *file, const rc_stored_tensor *tensor,
                              rc_pool *pool, rc_sequences *sequences, rc_error *err) {
    if (tensor->axes != 1 || tensor->elements < 2 || tensor->elements > RC_MAX_SEQUENCES + 1)
        return RC_FAIL(err, RC_INVALID,
                       "%s must have the shape [sequences + 1], for 1 to %d sequences",
                       tensor->name, RC_MAX_SEQUENCES);
    double *offsets;
    RC_TRY(rc_safetensors_load(file, tensor, pool, &offsets, err));
    if (offsets[0] != 0)
        return RC_FAIL(err, RC_INVALID, "%s starts at %.17g, not 0", tensor->name, offsets[0]);
    int64_t *lengths = rc_pool_alloc(pool, tensor->elements - 1, sizeof *lengths);
    if (!lengths)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t i = 1; i < tensor->elements; i++) {
        if (!(offsets[i] >= offsets[i - 1] && offsets[i] <= RC_MAX_ROWS) ||
            offsets[i] != trunc(offsets[i]))
            return RC_FAIL(err, RC_INVALID,
                           "%s[%" PRId64 "] is %.17g after %.17g; it must rise in whole "
                           "numbers to the number of rows",
                           tensor->name, i, offsets[i], offsets[i - 1]);
        lengths[i - 1] = (int64_t)(offsets[i] - offsets[i - 1]);
    }
    sequences->count = tensor->elements - 1;
    sequences->lengths = lengths;
    sequences->origin = tensor->name;
    return RC_OK;
}

static bool have_same_lengths(const rc_sequences *a, const rc_sequences *b) {
    return a->count == b->count && memcmp(a->lengths, b->lengths, a->count * sizeof(int64_t)) == 0;
}

/* Each of a side's names that the file has must give the same lengths. */
static rc_status read_named_offsets(const rc_safetensors *file, const char *const *names,
                                    rc_pool *pool, rc_sequences *sequences, rc_error *err) {
    for (const char *earlier_name = NULL; *names; names++) {
        const rc_stored_tensor offsets = rc_safetensors_find(file, *names);
        if (!offsets.type)
            continue;
        const rc_sequences earlier = *sequences;
        RC_TRY(read_offsets(file, &offsets, pool, sequences, err));
        if (earlier_name && !have_same_lengths(&earlier, sequences))
            return RC_FAIL(err, RC_INVALID, "%s differs from %s", *names, earlier_name);
        earlier_name = *names;
    }
    return RC_OK;
}

/* Gives each side without lengths those of the file. Keys that the file does not set apart from the
 * queries are left without, to follow them. */
static rc_status read_all_offsets(const rc_safetensors *file, bool same_rows, rc_pool *pool,
                                  rc_sequences *queries, rc_sequences *keys, rc_error *err) {
    static const char *const of_queries[] = {"cu_seqlens", "cu_seqlens_q", NULL};
    static const char *const of_keys[] = {"cu_seqlens_k", "cu_seqlens_kv", "kv_cu_seqlens", NULL};
    rc_sequences q = {.batch = queries->batch}, k = {.batch = keys->batch};
    if (!keys->lengths)
        RC_TRY(read_named_offsets(file, of_keys, pool, &k, err));
    if (!queries->lengths || k.lengths)
        RC_TRY(read_named_offsets(file, of_queries, pool, &q, err));
    if (same_rows && k.lengths && (!q.lengths || have_same_lengths(&q, &k))) {
        q = k;
        k.lengths = NULL;
    }
    *queries = queries->lengths ? *queries : q;
    *keys = keys->lengths ? *keys : k;
    return RC_OK;
}

static rc_status read_mask(const rc_safetensors *file, const rc_stored_tensor *tensor,
                           rc_pool *pool, rc_batch *batch, rc_error *err) {
    if (tensor->axes != 2 || tensor->shape[0] != batch->samples ||
        tensor->shape[1] != batch->length)
        return RC_FAIL(err, RC_INVALID,
                       "%s must have the shape [batch, length], here [%" PRId64 ", %" PRId64 "]",
                       tensor->name, batch->samples, batch->length);
    double *mask;
    RC_TRY(rc_safetensors_load(file, tensor, pool, &mask, err));
    int64_t *starts = rc_pool_zeros(pool, batch->samples, sizeof *starts);
    int64_t *lengths = rc_pool_zeros(pool, batch->samples, sizeof *lengths);
    if (!starts || !lengths)
        return RC_OUT_OF_MEMORY(err);
    bool has_tokens = false;
    for (int64_t i = 0; i < tensor->elements; i++) {
        int64_t sample = i / batch->length, place = i % batch->length;
        if (mask[i] == 0)
            continue;
        has_tokens = true;
        if (lengths[sample] == 0)
            starts[sample] = place;
        if (mask[i] != 1 || place != starts[sample] + lengths[sample]++)
            return RC_FAIL(err, RC_INVALID,
                           "%s[%" PRId64 ", %" PRId64 "] is %g; a sample must be one "
                           "run of 1s, with 0s only before and after it",
                           tensor->name, sample, place, mask[i]);
    }
    /* An additive mask without padding looks just so. */
    if (!has_tokens && tensor->elements > 0)
        return RC_FAIL(err, RC_INVALID, "%s is all 0; it must be 1 for a token and 0 for padding",
                       tensor->name);
    batch->starts = starts;
    batch->lengths = lengths;
    return RC_OK;
}

static rc_status fill_batch(rc_batch *batch, rc_pool *pool, rc_error *err) {
    int64_t *lengths = rc_pool_alloc(pool, batch->samples, sizeof *lengths);
    for (int64_t sample = 0; lengths && sample < batch->samples; sample++)
        lengths[sample] = batch->length;
    batch->lengths = lengths;
    return lengths ? RC_OK : RC_OUT_OF_MEMORY(err);
}

static bool one_length_per_sample(const rc_sequences *sequences) {
    bool fits = sequences->lengths && sequences->count == sequences->batch.samples;
    for (int64_t s = 0; fits && s < sequences->count; s++)
        fits = sequences->lengths[s] <= sequences->batch.length;
    return fits;
}

static int64_t sum_of(const int64_t *values, int64_t count) {
    int64_t sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

static rc_status check_fit(const rc_sequences *sequences, const char *tensor, rc_error *err) {
    const char *origin = sequences->origin;
    const rc_batch *batch = &sequences->batch;
    int64_t total = sum_of(sequences->lengths, sequences->count);
    int64_t rows = sum_of(batch->lengths, batch->samples);
    if (total != rows)
        return RC_FAIL(err, RC_INVALID, "%s covers %" PRId64 " tokens, but %s has %" PRId64, origin,
                       total, tensor, rows);
    int64_t next = 0, unfilled = 0;
    for (int64_t sample = 0; sample < batch->samples; sample++) {
        for (unfilled += batch->lengths[sample]; unfilled > 0;)
            unfilled -= sequences->lengths[next++];
        if (unfilled < 0)
            return RC_FAIL(err, RC_INVALID,
                           "%s makes sequence %" PRId64 " run past the end of sample %" PRId64,
                           origin, next - 1, sample);
    }
    return RC_OK;
}

/* Without a mask or lengths, every row is a token and every sample a sequence. */
static rc_status place_tokens(bool padded, rc_pool *pool, rc_sequences *sequences, rc_error *err) {
    rc_batch *batch = &sequences->batch;
    if (!batch->lengths && padded && one_length_per_sample(sequences))
        batch->lengths = sequences->lengths;
    if (!batch->lengths)
        RC_TRY(fill_batch(batch, pool, err));
    if (!sequences->lengths) {
        sequences->count = batch->samples;
        sequences->lengths = batch->lengths;
    }
    return RC_OK;
}

/* Where k is longer, attention_mask is the keys'. If its last places are all tokens, so are the
 * queries, whether they are those places or another text. */
static rc_status check_queries_are_plain(const rc_batch *queries, const rc_batch *keys,
                                         rc_error *err) {
    for (int64_t sample = 0; sample < keys->samples; sample++)
        if (keys->lengths[sample] < rc_min(queries->length, keys->length) ||
            keys->starts[sample] + keys->lengths[sample] < keys->length)
            return RC_FAIL(err, RC_INVALID,
                           "attention_mask pads the keys of sample %" PRId64 ", and does not say "
                           "which queries are padding; add a query_mask, or give lengths",
                           sample);
    return RC_OK;
}

static rc_status read_masks(const rc_safetensors *file, rc_pool *pool, rc_sequences *queries,
                            rc_sequences *keys, rc_error *err) {
    const rc_stored_tensor of_keys = rc_safetensors_find(file, "attention_mask"),
                           of_queries = rc_safetensors_find(file, "query_mask");
    if (of_keys.type)
        RC_TRY(read_mask(file, &of_keys, pool, &keys->batch, err));
    if (of_queries.type)
        return read_mask(file, &of_queries, pool, &queries->batch, err);
    if (of_keys.type && queries->batch.length == keys->batch.length)
        queries->batch = keys->batch;
    else if (of_keys.type && !queries->lengths)
        return check_queries_are_plain(&queries->batch, &keys->batch, err);
    return RC_OK;
}

static rc_status repeat_length(rc_sequences *sequences, int64_t count, rc_pool *pool,
                               rc_error *err) {
    rc_batch all = {.samples = count, .length = sequences->lengths[0]};
    RC_TRY(fill_batch(&all, pool, err));
    sequences->count = count;
    sequences->lengths = all.lengths;
    return RC_OK;
}

rc_status rc_sequences_find(const rc_safetensors *file, bool padded, rc_pool *pool,
                            rc_sequences *queries, rc_sequences *keys, rc_error *err) {
    bool same_rows = queries->batch.length == keys->batch.length;
    bool one_for_all = keys->lengths && keys->count == 1;
    RC_TRY(read_all_offsets(file, same_rows, pool, queries, keys, err));
    if (!padded && !queries->lengths && rc_safetensors_find(file, "attention_mask").type)
        return RC_FAIL(
            err, RC_INVALID,
            "attention_mask goes with q of [batch, length, heads, dim]; for packed rows, "
            "give cu_seqlens or lengths");
    if (padded)
        RC_TRY(read_masks(file, pool, queries, keys, err));
    if (same_rows && !keys->lengths && !(padded && rc_safetensors_find(file, "query_mask").type)) {
        keys->count = queries->count;
        keys->lengths = queries->lengths;
        keys->origin = queries->origin;
    }
    RC_TRY(place_tokens(padded, pool, queries, err));
    RC_TRY(check_fit(queries, "q", err));
    if (one_for_all)
        RC_TRY(repeat_length(keys, queries->count, pool, err));
    RC_TRY(place_tokens(padded, pool, keys, err));
    if (keys->count != queries->count)
        return RC_FAIL(err, RC_INVALID,
                       "q has %" PRId64 " sequences and k has %" PRId64 "; give the lengths of "
                       "both, as cu_seqlens_q and cu_seqlens_k or as lengths and kv_lengths",
                       queries->count, keys->count);
    return check_fit(keys, "k", err);
}
