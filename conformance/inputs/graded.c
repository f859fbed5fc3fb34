#include "conformance/inputs/graded.h"

#include "conformance/inputs/draw.h"
#include "conformance/inputs/offset.h"
#include "conformance/inputs/probe.h"

#include <math.h>
#include <string.h>

enum { CLASSES = 3 };

/* Scores, in steps of one channel's product. They weigh about 1 : 2 : 3. */
static const int grades[CLASSES] = {-4, 0, 2};
static const double step = 0.2;

/* The rows of one KV head and its queries. The first channels hold the offset, and each of the
 * others belongs to one class of keys. */
typedef struct {
    int classes;
    double q[CLASSES][RC_MAX_HEAD_DIM], k[CLASSES][RC_MAX_HEAD_DIM];
} class_rows;

/* A score of 0 then outweighs all of a row's keys. Not in fp16, where a kernel that subtracts a
 * fixed maximum would have to keep such weights. */
static double least_depth(const rc_case *c, const rc_mask *mask) {
    double depth =
        c->dtype == RC_FP16 ? 2 : 2 + M_LN2 * ilogb((double)mask->most_of_query.pairs + 1);
    return c->softcap > 0 ? fmin(depth, c->softcap / 4) : depth;
}

static int offset_channels(const rc_case *c) {
    return (int)rc_min(c->head_dim / 4, RC_OFFSET_CHANNELS);
}

/* Where there are enough channels, their products are whole steps of either sign, in a random
 * order. Losing a few channels then changes the score by as much as the grades differ. */
static void split_score(const rc_case *c, int grade, int64_t count, int pair, double *products) {
    int64_t even = count - count % 2, positive = (even + grade) / 2;
    for (int64_t i = 0; i < count; i++) {
        products[i] = even < 4       ? step * grade / (double)count
                      : i == even    ? 0
                      : i < positive ? step
                                     : -step;
        int64_t other = (int64_t)(rc_draw(c, RC_STREAM_TURNS, i, pair, 1).v[0] % (uint64_t)(i + 1));
        double moved = products[other];
        products[other] = products[i];
        products[i] = moved;
    }
}

static void make_rows(const rc_case *c, const rc_offset *offset, int64_t kv_head,
                      class_rows *rows) {
    int first = offset_channels(c);
    int64_t channels = c->head_dim - first;
    const philox4x64_ctr_t signs =
        rc_draw(c, RC_STREAM_SIGNS, 0, rc_head_number(c, RC_K, kv_head), RC_GRADED);
    double k = rc_offset_k_for(c, step);
    *rows = (class_rows){.classes = (int)rc_min(CLASSES, channels + 1)};
    for (int a = 0; a < CLASSES; a++) {
        for (int d = 0; d < first; d++) {
            rows->q[a][d] = -offset->q[d];
            rows->k[a][d] = offset->k[d];
        }
        for (int b = 0; b < CLASSES && b < channels; b++) {
            double products[RC_MAX_HEAD_DIM];
            int64_t count = rc_ceil_div(channels - b, CLASSES);
            split_score(c, grades[(a + b) % CLASSES], count, a * CLASSES + b, products);
            for (int64_t i = 0, d = b; i < count; i++, d += CLASSES) {
                rows->k[b][first + d] = rc_drawn_bit(&signs, d) ? k : -k;
                rows->q[a][first + d] =
                    rc_offset_q_for(c, products[i], rows->k[b][first + d]) + 0.0;
            }
        }
    }
}

static void write_keys(const rc_case *c, const class_rows *rows, const rc_shard *shard,
                       int64_t kv_head, const rc_tensors *whole) {
    int64_t number = rc_head_number(c, RC_K, kv_head), turn = shard->rank;
    philox4x64_ctr_t states[CLASSES];
    for (int b = 0; b < CLASSES; b++)
        states[b] = rc_draw(c, RC_STREAM_STATES, shard->rank, number, 1 + b);
    for (const int64_t *token = shard->token; token < shard->token + shard->rows; token++) {
        if (*token == RC_PADDING)
            continue;
        int64_t b = (turn += rows->classes > 2 ? rc_draw_turns(c, *token) : 1) % rows->classes;
        const philox4x64_ctr_t state = rc_draw(c, RC_STREAM_STATES, *token, number, 0);
        double *v = rc_tensor_at(c, whole, RC_V, *token, kv_head);
        for (int64_t d = 0; d < rc_case_v_head_dim(c); d++)
            v[d] = RC_PROBE_V * (rc_drawn_bit(&state, d) - rc_drawn_bit(&states[b], d));
        states[b] = state;
        memcpy(rc_tensor_at(c, whole, RC_K, *token, kv_head), rows->k[b],
               c->head_dim * sizeof(double));
    }
}

static void write_queries(const rc_case *c, const class_rows *rows, const rc_shard *shard,
                          int64_t head, const rc_tensors *whole) {
    int64_t turn = shard->rank + rc_head_number(c, RC_Q, head);
    for (const int64_t *token = shard->token; token < shard->token + shard->rows; token++)
        if (*token != RC_PADDING)
            memcpy(rc_tensor_at(c, whole, RC_Q, *token, head),
                   rows->q[(turn += rc_draw_turns(c, *token)) % CLASSES],
                   c->head_dim * sizeof(double));
}

void rc_graded_fill(const rc_case *c, const rc_layout *layout, const rc_mask *mask,
                    const rc_tensors *whole) {
    const rc_offset offset = offset_channels(c) > 0
                                 ? rc_offset_make(c, least_depth(c, mask), offset_channels(c))
                                 : (rc_offset){.size = 0};
    int64_t group = c->heads / c->kv_heads;
    for (int64_t kv_head = 0; kv_head < c->kv_heads; kv_head++) {
        class_rows rows;
        make_rows(c, &offset, kv_head, &rows);
#pragma omp parallel for if (whole->key_rows * c->head_dim > RC_PARALLEL_ELEMENTS)
        for (int64_t rank = 0; rank < layout->ranks; rank++) {
            write_keys(c, &rows, &layout->key_shards[rank], kv_head, whole);
            for (int64_t head = kv_head * group; head < (kv_head + 1) * group; head++)
                write_queries(c, &rows, &layout->shards[rank], head, whole);
        }
    }
    /* Too low to have weight, however the offset is rounded. */
    for (int64_t head = 0; c->sinks && head < c->heads; head++)
        rc_tensor_doubles(whole, RC_SINKS)[head] = -64;
}
