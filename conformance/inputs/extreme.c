/* A key has some marks, each a channel of k, and a query's role says what score each mark adds.
 * The marks are laid out for two neighbouring queries, the pivots. */
#include "conformance/inputs/extreme.h"

#include "conformance/inputs/draw.h"
#include "conformance/inputs/offset.h"
#include "conformance/inputs/probe.h"
#include "conformance/inputs/scores.h"

#include <math.h>
#include <string.h>

/* A small head has the first few. */
typedef enum {
    OFFSET,
    SPIKE,         /* one key in each rank's run; its v is 0, so out is the tail's alone */
    MASKED,        /* keys that the first pivot does not see */
    SIDE,          /* + or -, at random */
    SUNK,          /* whole ranks, and one end of the others' runs */
    SECOND_OFFSET, /* see rc_offset_make */
    NEXT_MASKED,   /* one pivot's edge may be a tile's, but not both's */
    CHANNELS
} channel;

enum { PIVOTS = 2, LONGEST_TILE = 128 };
static const channel masked_for[PIVOTS] = {MASKED, NEXT_MASKED};

typedef struct {
    double offset; /* times the offset's size */
    double spike, side;
    bool sinks_keys, raises_masked; /* each by one offset */
} role;

enum { ALL_AT_ONCE, HIGH, LOW_AND_EQUAL, LONG_TAIL, LOW, ROLES };

static const role roles[ROLES] = {
    [ALL_AT_ONCE] = {.offset = -1, .spike = 12, .sinks_keys = true, .raises_masked = true},
    [HIGH] = {.offset = 1, .side = 0.5},
    [LOW_AND_EQUAL] = {.offset = -1, .raises_masked = true},
    [LONG_TAIL] = {.spike = 7},
    [LOW] = {.offset = -1, .side = -0.5},
};

typedef struct {
    const rc_case *c;
    const rc_mask *mask;
    const rc_tensors *whole;
    rc_layout layout;
    rc_offset offset;
    int64_t pivots[PIVOTS], pivot_rank;
    int64_t last_rank, last_row;     /* of the last query of the pivots' sequence */
    uint8_t *marks;                  /* [keys]: a bit for each channel */
    const int32_t *marked[CHANNELS]; /* of each query's keys, for SUNK and the masked */
} design;

/* exp underflows at 104 in fp32, and at 745 in fp64. A cap is reached at 4 times its size. */
static double least_depth(const rc_case *c) {
    double depth = c->dtype == RC_FP64 ? 800 : 144;
    return c->softcap <= 128 ? fmax(depth, 4 * c->softcap) : depth;
}

/* Past the middle of the sequence with the most pairs, where a window has both its edges; or the
 * next query that has keys. */
static void choose_pivots(design *d) {
    const rc_case *c = d->c;
    int64_t most = -1, last = 0;
    for (int64_t s = 0, first = 0; s < c->sequences; first += c->lengths[s++]) {
        int64_t queries = c->lengths[s], pairs = queries * rc_case_kv_length(c, s);
        int64_t seeing = c->causal ? rc_min(queries, rc_case_kv_length(c, s)) : queries;
        if (queries == 0 || pairs <= most)
            continue;
        most = pairs;
        last = first + queries - 1;
        d->pivots[0] = first + rc_min(queries - seeing + 5 * (seeing - 1) / 8, queries - 1);
    }
    const rc_runs *rows = d->mask->groups[0].of_query;
    for (int64_t away = 0, start = d->pivots[0];
         away < d->whole->rows && rows[d->pivots[0]].count == 0; away++)
        d->pivots[0] = (start + away + 1) % d->whole->rows;
    d->pivots[1] = d->pivots[0] + (d->pivots[0] < last);
    for (const rc_shard *s = d->layout.shards; s < d->layout.shards + c->ranks; s++)
        for (int64_t row = 0; row < s->rows; row++) {
            d->pivot_rank = s->token[row] == d->pivots[0] ? s->rank : d->pivot_rank;
            d->last_rank = s->token[row] == last ? s->rank : d->last_rank;
            d->last_row = s->token[row] == last ? row : d->last_row;
        }
}

/* Keys lie in one run if they are on one rank and a query could see them all. `queries` are those
 * that could see the run so far. */
static bool joins_run(const design *d, int64_t key, rc_band *queries) {
    if (key == RC_PADDING)
        return false;
    const rc_runs *own = &d->mask->groups[0].of_key[key];
    *queries = (rc_band){rc_max(queries->lo, own->lo), rc_min(queries->hi, own->hi)};
    return queries->lo < queries->hi;
}

/* The pivot's ring steps have by turns no key that counts, and keys that start a tile late or end
 * one early. So the running maximum jumps between steps and within them, in either order of tiles.
 */
static void mark_run(const design *d, const int64_t *tokens, int64_t count, int64_t step,
                     bool all_sunk, bool falls) {
    int64_t spike = rc_min(rc_min(falls ? 0 : 3 * count / 4, count - 2), 2 * (int64_t)LONGEST_TILE);
    int64_t first = rc_min(spike, LONGEST_TILE);
    int64_t end = count - (falls ? rc_min(count / 4, LONGEST_TILE) : 0);
    /* A lone key's tail is on other ranks. */
    spike = count == 1 && step == 1 && d->c->ranks > 3 ? 0 : spike;
    for (int64_t i = 0; i < count; i++)
        d->marks[tokens[i]] |= (i == spike) << SPIKE | (all_sunk || i < first || i >= end) << SUNK;
}

static bool has_padding(const rc_shard *shard) {
    for (int64_t row = 0; row < shard->rows; row++)
        if (shard->token[row] == RC_PADDING)
            return true;
    return false;
}

/* Padding scores high too, and a block that it spoils must count. */
static void mark_runs(const design *d, const rc_shard *shard) {
    int64_t step = (d->pivot_rank - shard->rank + d->c->ranks) % d->c->ranks;
    bool all_sunk = step % 2 == 0 && d->c->ranks > 1 && !has_padding(shard);
    /* The first queries see only rank 0, and need a maximum that rises. */
    bool falls = shard->rank > 0 && d->c->ranks > 2 && step % 4 == (d->pivot_rank % 4 == 1 ? 3 : 1);
    for (int64_t row = 0, end; row < shard->rows; row = end) {
        end = row + 1;
        rc_band queries = {0, d->whole->rows};
        if (!joins_run(d, shard->token[row], &queries))
            continue;
        while (end < shard->rows && joins_run(d, shard->token[end], &queries))
            end++;
        mark_run(d, shard->token + row, end - row, step, all_sunk, falls);
    }
}

/* In all heads, since every part of a case must have the same marks. */
static bool is_masked(const design *d, int64_t query, int64_t key) {
    for (int64_t g = 0; d->whole->rows > 0 && g < d->mask->group_count; g++)
        if (rc_runs_hold(&d->mask->groups[g].of_query[query], key))
            return false;
    return true;
}

/* Likewise a block that a masked key spoils: the key beside that is a spike. */
static void mark_edges(const design *d, int64_t pivot) {
    const rc_runs *keys = &d->mask->groups[0].of_query[pivot];
    const int64_t ends[] = {keys->lo, keys->hi - 1};
    for (int side = 0; side < 2 && keys->count > 4 * PIVOTS; side++)
        if (ends[side] != (side ? d->whole->key_rows - 1 : 0))
            d->marks[ends[side]] = (d->marks[ends[side]] & ~(1 << SUNK)) | 1 << SPIKE;
}

static void mark_keys(const design *d) {
    for (int64_t rank = 0; rank < d->c->ranks; rank++)
        mark_runs(d, &d->layout.key_shards[rank]);
    for (int pivot = 0; d->whole->rows > 0 && pivot < PIVOTS; pivot++)
        mark_edges(d, d->pivots[pivot]);
    for (int64_t key = 0; key < d->whole->key_rows; key++) {
        d->marks[key] |= (rc_draw(d->c, RC_STREAM_SIDES, key, 0, 0).v[0] & 1) << SIDE;
        for (int pivot = 0; pivot < PIVOTS; pivot++)
            d->marks[key] |= is_masked(d, d->pivots[pivot], key) << masked_for[pivot];
        d->marks[key] &= (1 << rc_min(d->c->head_dim, CHANNELS)) - 1;
    }
}

static void count_marks(design *d, int64_t *before, rc_pool *pool) {
    const channel counted[] = {SUNK, MASKED, NEXT_MASKED};
    for (int i = 0; i < RC_COUNT(counted); i++) {
        for (int64_t key = 0; key < d->whole->key_rows; key++)
            before[key + 1] = before[key] + (d->marks[key] >> counted[i] & 1);
        d->marked[counted[i]] = rc_mask_totals(d->mask, before, pool);
    }
}

static void store(const design *d, rc_tensor tensor, int64_t token, int64_t head,
                  const double values[CHANNELS]) {
    double *row = rc_tensor_at(d->c, d->whole, tensor, token, head);
    for (channel i = 0; i < rc_min(d->c->head_dim, CHANNELS); i++)
        row[i] = values[i] + 0.0;
}

/* v has a mean, so that delta is large; a part that goes with the side, so that dq is; and one for
 * each rank, so that a lost block shows. Under a cap, a masked key can weigh no more than another,
 * and must stand out by its v. */
static void write_key(const design *d, const philox4x64_ctr_t *signs, int64_t token, int64_t head) {
    int marks = d->marks[token];
    double k[CHANNELS], side = marks >> SIDE & 1 ? 1 : -1;
    for (channel i = 0; i < CHANNELS; i++)
        k[i] = d->offset.k_unit * (i == SIDE ? side : marks >> i & 1);
    k[OFFSET] = d->offset.k[0];
    k[SECOND_OFFSET] = d->offset.k[1];
    store(d, RC_K, token, head, k);
    double size = d->c->softcap > 0 && !(marks >> MASKED & 1) ? RC_PROBE_V * 0x1p-11 : RC_PROBE_V;
    double *v = rc_tensor_at(d->c, d->whole, RC_V, token, head);
    for (int64_t i = 0; !(marks >> SPIKE & 1) && i < rc_case_v_head_dim(d->c); i++)
        v[i] = (rc_drawn_bit(signs, i) ? size : -size) * (i % 4 == 1 ? side : 1);
}

/* Rounding may move a large score by more than 1. So a row only lowers keys where others stay, and
 * only raises those that it does not see. */
static void add_jumps(const design *d, const role *r, int64_t token, int64_t head,
                      double q[CHANNELS]) {
    int64_t row = rc_mask_row(d->mask, head, token),
            keys = rc_mask_keys(d->mask, head, token)->count;
    double jump = rc_offset_q_for(d->c, d->offset.size, d->offset.k_unit);
    if (r->sinks_keys && d->c->softcap == 0 && d->marked[SUNK][row] < keys)
        q[SUNK] = -jump;
    for (int pivot = 0; pivot < PIVOTS; pivot++)
        if (d->marked[masked_for[pivot]][row] == 0) {
            q[masked_for[pivot]] = jump - q[SUNK]; /* they may be sunk too */
            return;
        }
}

/* A kernel may skip a tile only if it is negligible for all its queries, so the last queries all
 * have a tail. The pivots have equal scores in odd heads, for code that rounds its scores. */
static int role_of(const design *d, const rc_shard *shard, int64_t row, int64_t head,
                   int64_t turn) {
    int64_t token = shard->token[row];
    if (token == d->pivots[0] || token == d->pivots[1]) {
        if (head % 2 == 0)
            return ALL_AT_ONCE;
        if (d->pivots[0] != d->pivots[1])
            return LOW_AND_EQUAL;
    }
    if (d->whole->rows >= 2 * (int64_t)LONGEST_TILE && shard->rank == d->last_rank &&
        row / LONGEST_TILE == d->last_row / LONGEST_TILE)
        return row % 2 ? ALL_AT_ONCE : LONG_TAIL;
    return (int)(turn % ROLES);
}

static void write_queries(const design *d, const rc_shard *shard, int64_t head) {
    double of_role[ROLES][CHANNELS] = {{0}};
    for (int i = 0; i < ROLES; i++) {
        of_role[i][OFFSET] = roles[i].offset * d->offset.q[0];
        of_role[i][SECOND_OFFSET] = roles[i].offset * d->offset.q[1];
        of_role[i][SPIKE] = rc_offset_q_for(d->c, roles[i].spike, d->offset.k_unit);
        of_role[i][SIDE] = rc_offset_q_for(d->c, roles[i].side, d->offset.k_unit);
    }
    int64_t number = rc_head_number(d->c, RC_Q, head), turn = shard->rank + number;
    for (int64_t row = 0; row < shard->rows; row++) {
        int64_t token = shard->token[row];
        if (token == RC_PADDING)
            continue;
        int own = role_of(d, shard, row, number, turn);
        double q[CHANNELS];
        turn += rc_draw_turns(d->c, token);
        memcpy(q, of_role[own], sizeof q);
        if (roles[own].raises_masked)
            add_jumps(d, &roles[own], token, head, q);
        store(d, RC_Q, token, head, q);
    }
}

static void write_keys(const design *d, const rc_shard *shard, int64_t head) {
    const uint64_t of_rank = 0xCCCCCCCCCCCCCCCCU;
    int64_t number = rc_head_number(d->c, RC_K, head);
    philox4x64_ctr_t signs = rc_draw(d->c, RC_STREAM_SIGNS, 0, number, RC_EXTREME);
    const philox4x64_ctr_t own =
        rc_draw(d->c, RC_STREAM_SIGNS, 1 + shard->rank, number, RC_EXTREME);
    for (int i = 0; i < RC_COUNT(signs.v); i++)
        signs.v[i] ^= own.v[i] & of_rank;
    for (int64_t row = 0; row < shard->rows; row++)
        if (shard->token[row] != RC_PADDING)
            write_key(d, &signs, shard->token[row], head);
}

static void write_inputs(const design *d) {
    const rc_case *c = d->c;
    int64_t rows = rc_max(d->whole->rows, d->whole->key_rows);
#pragma omp parallel for collapse(2) if (rows * c->heads * c->head_dim > RC_PARALLEL_ELEMENTS)
    for (int64_t rank = 0; rank < c->ranks; rank++)
        for (int64_t head = 0; head < c->heads; head++) {
            write_queries(d, &d->layout.shards[rank], head);
            if (head < c->kv_heads)
                write_keys(d, &d->layout.key_shards[rank], head);
        }
    /* Too low to have weight, however the offset is rounded. */
    for (int64_t head = 0; c->sinks && head < c->heads; head++)
        rc_tensor_doubles(d->whole, RC_SINKS)[head] =
            rc_dtype_rounded(c->dtype, -d->offset.size - 64);
}

rc_status rc_extreme_fill(const rc_case *c, const rc_layout *layout, const rc_mask *mask,
                          const rc_tensors *whole, rc_pool *scratch, rc_error *err) {
    design d = {c, mask, whole, *layout,
                .offset = rc_offset_make(c, least_depth(c), c->head_dim > SECOND_OFFSET ? 2 : 1)};
    RC_TRY(rc_scores_likely_layout(c, scratch, &d.layout, err));
    d.marks = rc_pool_zeros(scratch, whole->key_rows, sizeof *d.marks);
    int64_t *before = rc_pool_zeros(scratch, whole->key_rows + 1, sizeof *before);
    if (scratch->exhausted)
        return RC_OUT_OF_MEMORY(err);
    choose_pivots(&d);
    mark_keys(&d);
    count_marks(&d, before, scratch);
    if (scratch->exhausted)
        return RC_OUT_OF_MEMORY(err);
    write_inputs(&d);
    return RC_OK;
}
