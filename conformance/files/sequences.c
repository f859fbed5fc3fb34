#include "conformance/files/sequences.h"

#include "reference/case.h"
#include "reference/integer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static rc_status read_values(const rc_safetensors *file, const rc_stored_tensor *tensor,
                             rc_pool *pool, double **values, rc_error *err) {
    *values = rc_pool_alloc(pool, tensor->elements, sizeof **values);
    return *values ? rc_safetensors_read(file, tensor, *values, err) : RC_OUT_OF_MEMORY(err);
}

static rc_status read_offsets(const rc_safetensors *file, const rc_stored_tensor *tensor,
                              rc_pool *pool, rc_sequences *sequences, rc_error *err) {
    if (tensor->axes != 1 || tensor->elements < 2)
        return RC_FAIL(err, RC_INVALID, "cu_seqlens must have the shape [sequences + 1]");
    double *offsets;
    RC_TRY(read_values(file, tensor, pool, &offsets, err));
    if (offsets[0] != 0)
        return RC_FAIL(err, RC_INVALID, "cu_seqlens starts at %.17g, not 0", offsets[0]);
    int64_t *lengths = rc_pool_alloc(pool, tensor->elements - 1, sizeof *lengths);
    if (!lengths)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t i = 1; i < tensor->elements; i++) {
        if (!(offsets[i] >= offsets[i - 1] && offsets[i] <= RC_MAX_ROWS) ||
            offsets[i] != trunc(offsets[i]))
            return RC_FAIL(err, RC_INVALID,
                           "cu_seqlens[%" PRId64 "] is %.17g after %.17g; it must rise in whole "
                           "numbers to the number of rows",
                           i, offsets[i], offsets[i - 1]);
        lengths[i - 1] = (int64_t)(offsets[i] - offsets[i - 1]);
    }
    sequences->count = tensor->elements - 1;
    sequences->lengths = lengths;
    return RC_OK;
}

/* FlashAttention's varlen calls name the offsets of queries and keys apart. Each name that the file
 * has must give the same lengths. */
static rc_status read_all_offsets(const rc_safetensors *file, rc_pool *pool,
                                  rc_sequences *sequences, rc_error *err) {
    static const char *const names[] = {"cu_seqlens", "cu_seqlens_q", "cu_seqlens_k",
                                        "cu_seqlens_kv"};
    for (int i = 0; i < RC_COUNT(names); i++) {
        rc_stored_tensor offsets = rc_safetensors_find(file, names[i]);
        if (!offsets.type)
            continue;
        rc_sequences earlier = *sequences;
        RC_TRY(read_offsets(file, &offsets, pool, sequences, err));
        if (earlier.lengths &&
            (earlier.count != sequences->count ||
             memcmp(earlier.lengths, sequences->lengths, earlier.count * sizeof(int64_t)) != 0))
            return RC_FAIL(err, RC_INVALID,
                           "%s differs from the file's other cu_seqlens; queries and keys must "
                           "have the same lengths",
                           names[i]);
    }
    return RC_OK;
}

static rc_status read_mask(const rc_safetensors *file, const rc_stored_tensor *tensor,
                           rc_pool *pool, rc_batch *batch, rc_error *err) {
    if (tensor->axes != 2 || tensor->shape[0] != batch->samples ||
        tensor->shape[1] != batch->length)
        return RC_FAIL(err, RC_INVALID,
                       "attention_mask must have the shape [batch, length], here [%" PRId64
                       ", %" PRId64 "]",
                       batch->samples, batch->length);
    double *mask;
    RC_TRY(read_values(file, tensor, pool, &mask, err));
    int64_t *starts = rc_pool_zeros(pool, batch->samples, sizeof *starts);
    int64_t *lengths = rc_pool_zeros(pool, batch->samples, sizeof *lengths);
    if (!starts || !lengths)
        return RC_OUT_OF_MEMORY(err);
    for (int64_t i = 0; i < tensor->elements; i++) {
        int64_t sample = i / batch->length, place = i % batch->length;
        if (mask[i] == 0)
            continue;
        if (lengths[sample] == 0)
            starts[sample] = place;
        if (mask[i] != 1 || place != starts[sample] + lengths[sample]++)
            return RC_FAIL(err, RC_INVALID,
                           "attention_mask[%" PRId64 ", %" PRId64 "] is %g; a sample must be one "
                           "run of 1s, with 0s only before and after it",
                           sample, place, mask[i]);
    }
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

static rc_status check_fit(const rc_sequences *sequences, const char *origin, rc_error *err) {
    const rc_batch *batch = &sequences->batch;
    int64_t total = sum_of(sequences->lengths, sequences->count);
    int64_t rows = sum_of(batch->lengths, batch->samples);
    if (total != rows)
        return RC_FAIL(err, RC_INVALID, "%s covers %" PRId64 " tokens, but q has %" PRId64, origin,
                       total, rows);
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

rc_status rc_sequences_find(const rc_safetensors *file, bool padded, rc_pool *pool,
                            rc_sequences *sequences, rc_error *err) {
    rc_batch *batch = &sequences->batch;
    rc_stored_tensor mask = rc_safetensors_find(file, "attention_mask");
    const char *origin = sequences->lengths ? "lengths" : "cu_seqlens";
    if (!sequences->lengths)
        RC_TRY(read_all_offsets(file, pool, sequences, err));
    if (!padded && mask.type && !sequences->lengths)
        return RC_FAIL(
            err, RC_INVALID,
            "attention_mask goes with q of [batch, length, heads, dim]; for packed rows, "
            "give cu_seqlens or lengths");

    if (padded && mask.type)
        RC_TRY(read_mask(file, &mask, pool, batch, err));
    else if (padded && one_length_per_sample(sequences))
        batch->lengths = sequences->lengths;
    else
        RC_TRY(fill_batch(batch, pool, err));
    if (!sequences->lengths) {
        sequences->count = batch->samples;
        sequences->lengths = batch->lengths;
    }
    return check_fit(sequences, origin, err);
}
