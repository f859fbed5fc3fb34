/*              q      k         v          dout
 *   out, dv    0      0         16 code    n code
 *   dq         0      s code    s          n
 *   dk         code   0         s          n
 *
 * n is the row's number of keys, which cancels P. s is +1 and -1 by turns, in channel 0 alone, so
 * that dS is near s. */
#include "conformance/inputs/probe.h"

#include "conformance/inputs/draw.h"

#include <math.h>

enum {
    MOST_CHANNELS = 8, /* of one code: enough to tell millions of tokens apart */
    /* Queries round P and dS differently, and those errors add up in dk and dv. This many codes in
     * one channel keep the bound at half a pair in bf16. */
    MOST_CODES_IN_DK = 600,
    MOST_CODES_IN_DV = 1800,
    /* Codes do not cancel across a row's gaps. This many in one channel sum to about 12 at most. */
    MOST_SCATTERED_CODES = 16,
};

rc_kind rc_probe_for(rc_tensor result) {
    return result == RC_DQ ? RC_PROBE_DQ : result == RC_DK ? RC_PROBE_DK : RC_PROBE_OUT;
}

/* A code picks one channel from each of several groups of at least 2. */
static int64_t channels_within(int64_t available, int64_t wanted) {
    return rc_min(available, rc_clamp(rc_min(wanted, available / 2), 1, MOST_CHANNELS));
}

rc_probe rc_probe_make(const rc_case *c, const rc_mask *mask) {
    int64_t group = c->heads / c->kv_heads, channels = rc_min(c->head_dim, rc_case_v_head_dim(c));
    /* dP, and dv over a group of heads, must fit fp16. A key may have more queries than that. */
    int64_t most = rc_max(rc_max(mask->most_of_query.pairs + c->sinks, mask->most_of_key.pairs), 1);
    for (int64_t s = 0; c->kv_lengths && s < c->sequences; s++)
        most = rc_max(most, c->lengths[s]);
    double weight = fmin(1, fmin(256.0, 4096.0 / (double)group) / (double)most);
    return (rc_probe){c, mask, ldexp(1, ilogb(weight)), most, rc_clamp(channels / 4, 1, group)};
}

/* How many channels a code for this result may have. */
static int64_t wanted_for(const rc_probe *p, rc_tensor result) {
    bool by_queries = rc_tensor_is_per_key(result);
    const rc_mask_extent most = by_queries ? p->mask->most_of_key : p->mask->most_of_query;
    int64_t channels = rc_tensor_channels(p->c, result),
            heads = by_queries ? p->c->heads / p->c->kv_heads : 1;
    int64_t scattered = heads * rc_min(most.pairs, (most.gaps - 1) * p->c->ranks / 2);
    scattered *= result == RC_DQ ? 2 : 1; /* whose terms are rounded three times */
    int64_t wanted = scattered > 0 ? MOST_SCATTERED_CODES * channels / scattered : MOST_CHANNELS;
    int64_t codes = result == RC_DK ? MOST_CODES_IN_DK : MOST_CODES_IN_DV;
    return by_queries ? rc_min(wanted, codes * channels / (p->most_pairs * heads)) : wanted;
}

static int64_t lanes_for(const rc_probe *p, rc_tensor result) {
    return rc_tensor_is_per_key(result) ? p->head_lanes : result == RC_DQ ? 2 : 1;
}

double rc_probe_density(const rc_probe *probe, rc_tensor result) {
    int64_t lanes = lanes_for(probe, result), channels = rc_tensor_channels(probe->c, result);
    int64_t fewest = rc_max(channels / lanes, 1);
    return (double)channels_within(fewest, wanted_for(probe, result)) /
           (double)(result == RC_DQ ? fewest * lanes : fewest);
}

/* 0 and 1 by turns. A mask with many gaps may show every other row, so there each two rows come in
 * a seeded order. */
static int64_t turn_of(const rc_probe *p, const rc_shard *shard, int64_t row) {
    bool swaps = p->mask->most_of_query.gaps > 1 &&
                 rc_draw(p->c, RC_STREAM_TURNS, row / 2, shard->rank, 2).v[0] & 1;
    return (shard->rank + row + swaps) % 2;
}

static double sign_of(const rc_probe *p, const rc_shard *shard, int64_t row) {
    return turn_of(p, shard, row) ? -1 : 1;
}

static double query_weight(const rc_probe *p, int64_t token, int64_t head) {
    return rc_dtype_rounded(p->c->dtype, p->weight * fmax(rc_probe_divisor(p, token, head), 1));
}

static double code_size(const rc_probe *p, rc_tensor tensor, const rc_shard *shard, int64_t row,
                        int64_t head) {
    return tensor == RC_V      ? RC_PROBE_V
           : tensor == RC_K    ? sign_of(p, shard, row)
           : tensor == RC_DOUT ? query_weight(p, shard->token[row], head)
                               : 1;
}

static rc_tensor carrier_of(rc_tensor result) {
    return result == RC_DQ ? RC_K : result == RC_DK ? RC_Q : result == RC_DV ? RC_DOUT : RC_V;
}

/* A lane is every so many channels. In k, each sign has its own: dS rounds differently for the two,
 * so each must sum to little by itself. Grouped heads have their own, to keep their sum small. */
static void write_codes(const rc_probe *p, rc_tensor result, const rc_shard *shard, int64_t head,
                        const rc_tensors *whole) {
    const rc_case *c = p->c;
    rc_tensor tensor = carrier_of(result);
    int64_t lanes = lanes_for(p, result), wanted = wanted_for(p, result);
    int64_t number = rc_head_number(c, tensor, head), in_group = head % (c->heads / c->kv_heads);
    philox4x64_ctr_t raised = rc_draw(c, RC_STREAM_FIRST_STATE, shard->rank, number, tensor);
    for (int64_t row = 0; row < shard->rows; row++) {
        int64_t token = shard->token[row],
                lane = (tensor == RC_K ? turn_of(p, shard, row) : in_group) % lanes;
        if (token == RC_PADDING)
            continue;
        int64_t available = (rc_tensor_channels(c, tensor) - lane + lanes - 1) / lanes;
        int64_t count = channels_within(available, wanted);
        philox4x64_ctr_t bits = rc_draw(c, RC_STREAM_CODES, token, number, tensor);
        double *code = rc_tensor_at(c, whole, tensor, token, head);
        double size = code_size(p, tensor, shard, row, head);
        for (int64_t i = 0; i < count; i++) {
            int64_t first = i * available / count, choices = (i + 1) * available / count - first;
            uint32_t random = (uint32_t)(bits.v[i / 2] >> (i % 2 * 32));
            int64_t channel = (first + random % choices) * lanes + lane;
            uint64_t bit = (uint64_t)1 << channel % 64;
            raised.v[channel / 64] ^= bit;
            code[channel] = raised.v[channel / 64] & bit ? size : -size;
        }
    }
}

static void write_channel_0(const rc_probe *p, rc_tensor tensor, const rc_shard *shard,
                            int64_t head, const rc_tensors *whole) {
    for (int64_t row = 0; row < shard->rows; row++)
        if (shard->token[row] != RC_PADDING)
            *(double *)rc_tensor_at(p->c, whole, tensor, shard->token[row], head) =
                tensor == RC_V ? sign_of(p, shard, row) : query_weight(p, shard->token[row], head);
}

void rc_probe_fill(const rc_probe *probe, rc_kind kind, const rc_layout *layout,
                   const rc_tensors *whole) {
    const rc_case *c = probe->c;
#pragma omp parallel for if (whole->rows * c->heads * c->head_dim > RC_PARALLEL_ELEMENTS)
    for (int64_t rank = 0; rank < layout->ranks; rank++)
        for (rc_tensor result = RC_OUT; result < RC_ROW_RESULTS_END; result++) {
            rc_tensor tensor = carrier_of(result);
            for (int64_t head = 0; result != RC_LSE && head < rc_tensor_heads(c, tensor); head++)
                if (rc_probe_for(result) == kind)
                    write_codes(probe, result, rc_tensor_shard(layout, tensor, rank), head, whole);
                else if (tensor == RC_V || tensor == RC_DOUT)
                    write_channel_0(probe, tensor, rc_tensor_shard(layout, tensor, rank), head,
                                    whole);
        }
}

void rc_probe_code(const rc_case *c, const rc_tensors *whole, rc_tensor result, int64_t token,
                   int64_t head, int8_t *code) {
    const double *row = rc_tensor_at(c, whole, carrier_of(result), token, head);
    double sign = result == RC_DQ ? *(double *)rc_tensor_at(c, whole, RC_V, token, head) : 1;
    for (int64_t channel = 0; channel < rc_tensor_channels(c, result); channel++)
        code[channel] = (int8_t)((sign * row[channel] > 0) - (sign * row[channel] < 0));
}

double rc_probe_pair(const rc_probe *probe, const rc_tensors *whole, rc_tensor result,
                     int64_t token, int64_t head) {
    const rc_case *c = probe->c;
    if (result == RC_OUT)
        return RC_PROBE_V / fmax(rc_probe_divisor(probe, token, head), 1);
    double sign = result == RC_DK ? *(double *)rc_tensor_at(c, whole, RC_V, token, head) : 1;
    return probe->weight * (result == RC_DV ? 1 : sign * c->scale);
}
