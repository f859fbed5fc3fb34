/* The body of the CPU block kernel, included once per type `real`. */
#include "reference/base/blas.h"
#include "reference/base/integer.h"
#include "reference/base/vector.h"

#include <math.h>
#include <omp.h>
#include <string.h>

enum {
    QUERIES = RC_CPU_QUERY_TILE,
    KEYS = RC_CPU_KEY_TILE,
    PAIRS = QUERIES * KEYS,
    /* The backward deals query tiles and key tiles into this many hands each, at most. */
    HANDS = 16,
    /* Multiply-adds below which waking other threads costs more than it saves. */
    PARALLEL_WORK = 1 << 20,
};

/* One tensor in `real`, one head after another. */
typedef struct {
    real *data; /* [heads, rows, dim] */
    int64_t rows, dim;
} matrix;

/* Keys or values by columns. */
typedef struct {
    real *data; /* [kv_heads, tiles, dim, KEYS] */
    int64_t tiles, dim;
} columns;

/* q carries the scale. */
typedef struct {
    const rc_block *block;
    int64_t group;
    rc_span kv_heads;
    matrix q, dout, k, v;
    columns k_transposed, v_transposed;
    real *thread_memory;
} operands;

/* One query head's tile of queries against a run of keys from one key tile. */
typedef struct {
    int64_t head, first_query, queries, first_key, keys;
    /* In a listed block, unless all its pairs are visible: */
    const uint32_t *cell;
    int64_t first_column; /* of the cell, that the pair starts at */
    bool by_key;          /* the cell's rows are the keys */
} tile_pair;

/* A banded tile has one run. */
static rc_span runs_of(const rc_side *side, const rc_tile *tile) {
    return side->runs ? tile->runs : (rc_span){0, 1};
}

static rc_tile_run run_at(const rc_side *side, const rc_tile *tile, int64_t run) {
    return side->runs ? side->runs[run] : (rc_tile_run){tile->any.lo, tile->any.hi, RC_NO_CELL};
}

static const uint32_t *cell_of(const rc_side *side, rc_tile_run run, int64_t tile_rows) {
    return run.cell == RC_NO_CELL ? NULL : side->cells + run.cell * tile_rows * RC_CELL_WORDS;
}

static int64_t widest(const rc_block *b) {
    return rc_max(b->head_dim, b->v_head_dim);
}

static int64_t thread_elements(const rc_block *b) {
    return (int64_t)3 * PAIRS + QUERIES * widest(b);
}

static int64_t query_elements(const rc_block *b) {
    return rc_round_up(b->heads * b->queries.rows * widest(b), 16);
}

static int64_t key_elements(const rc_block *b) {
    return b->kv_heads * rc_round_up(b->keys.rows, KEYS) * widest(b);
}

static size_t scratch_bytes(const rc_block *b) {
    return (2 * query_elements(b) + 4 * key_elements(b) + rc_blas_threads() * thread_elements(b)) *
           sizeof(real);
}

static operands lay_out(const rc_block *b, real *scratch) {
    int32_t group = b->heads / b->kv_heads;
    int64_t tiles = rc_ceil_div(b->keys.rows, KEYS), per_key = key_elements(b);
    real *keys = scratch + 2 * query_elements(b);
    return (operands){
        .block = b,
        .group = group,
        .kv_heads = {b->active_heads.lo / group, (b->active_heads.hi - 1) / group + 1},
        .q = {scratch, b->queries.rows, b->head_dim},
        .dout = {scratch + query_elements(b), b->queries.rows, b->v_head_dim},
        .k = {keys, b->keys.rows, b->head_dim},
        .v = {keys + per_key, b->keys.rows, b->v_head_dim},
        .k_transposed = {keys + 2 * per_key, tiles, b->head_dim},
        .v_transposed = {keys + 3 * per_key, tiles, b->v_head_dim},
        .thread_memory = keys + 4 * per_key,
    };
}

static int team_size(const rc_block *b) {
    double work = (double)b->queries.rows * (double)b->keys.rows * b->heads * b->head_dim;
    return work < PARALLEL_WORK ? 1 : rc_blas_threads();
}

static real *row_of(matrix m, int64_t head, int64_t row) {
    return m.data + (head * m.rows + row) * m.dim;
}

static rc_operand rows_from(matrix m, int64_t head, int64_t row) {
    return (rc_operand){row_of(m, head, row), m.dim, false};
}

static real *column_of(columns m, int64_t kv_head, int64_t row) {
    return m.data + (kv_head * m.tiles + row / KEYS) * m.dim * KEYS + row % KEYS;
}

/* `vector` counts the dim-long vectors of the tensor. */
static void widen(const rc_block *b, real *to, const void *tensor, int64_t vector, int64_t dim) {
    const char *from = (const char *)tensor + vector * dim * rc_dtype_size(b->dtype);
    rc_dtype_convert(to, REAL_DTYPE, from, b->dtype, dim);
}

static void transpose(matrix from, columns to, int64_t head, int64_t row) {
    const real *values = row_of(from, head, row);
    real *column = column_of(to, head, row);
    for (int64_t c = 0; c < from.dim; c++)
        column[c * KEYS] = values[c];
}

static void widen_operands(const operands *o, bool backward) {
    const rc_block *b = o->block;
#pragma omp for nowait
    for (int64_t row = 0; row < b->queries.rows; row++)
        for (int64_t head = b->active_heads.lo; head < b->active_heads.hi; head++) {
            real *q = row_of(o->q, head, row);
            widen(b, q, b->q, row * b->heads + head, o->q.dim);
            for (int64_t c = 0; c < o->q.dim; c++)
                q[c] *= (real)b->scale;
            if (backward)
                widen(b, row_of(o->dout, head, row), b->dout, row * b->heads + head, o->dout.dim);
        }
#pragma omp for collapse(2)
    for (int64_t head = o->kv_heads.lo; head < o->kv_heads.hi; head++)
        for (int64_t row = 0; row < b->keys.rows; row++) {
            widen(b, row_of(o->k, head, row), b->k, row * b->kv_heads + head, o->k.dim);
            widen(b, row_of(o->v, head, row), b->v, row * b->kv_heads + head, o->v.dim);
            transpose(o->k, o->k_transposed, head, row);
            if (backward)
                transpose(o->v, o->v_transposed, head, row);
        }
}

/* result[queries, keys] = rows . keys, for q with k or for dout with v. */
static void pair_products(const operands *o, tile_pair t, matrix rows, columns keys, real *result) {
    REAL_PRODUCT((rc_product){t.queries, t.keys, rows.dim,
                              .a = rows_from(rows, t.head, t.first_query),
                              .b = {column_of(keys, t.head / o->group, t.first_key), KEYS, false},
                              .c = result, .c_stride = t.keys});
}

RC_VECTORISED static void mask_by_cell(tile_pair t, real *scores) {
    int64_t rows = t.by_key ? t.keys : t.queries, count = t.by_key ? t.queries : t.keys;
    int64_t down = t.by_key ? 1 : t.keys, across = t.by_key ? t.keys : 1;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t done = 0, part; done < count; done += part) {
            int64_t column = t.first_column + done;
            uint32_t word = t.cell[row * RC_CELL_WORDS + column / 32] >> column % 32;
            real *first = scores + row * down + done * across;
            part = rc_min(32 - column % 32, count - done);
            for (int32_t i = 0; i < (int32_t)part; i++)
                first[i * across] = word >> i & 1 ? first[i * across] : -INFINITY;
        }
}

/* Under a softcap, also sets its derivative. */
static void masked_scores(const operands *o, tile_pair t, real *scores, real *cap_derivative) {
    pair_products(o, t, o->q, o->k_transposed, scores);
    if (o->block->softcap > 0)
        REAL_CAP(scores, cap_derivative, (real)o->block->softcap, t.queries * t.keys);
    if (t.cell)
        mask_by_cell(t, scores);
    for (int64_t i = 0; o->block->queries.spans && i < t.queries; i++) {
        rc_span span = o->block->queries.spans[t.first_query + i];
        for (int64_t j = 0; j < rc_min(span.lo - t.first_key, t.keys); j++)
            scores[i * t.keys + j] = -INFINITY;
        for (int64_t j = rc_max(span.hi - t.first_key, 0); j < t.keys; j++)
            scores[i * t.keys + j] = -INFINITY;
    }
}

/* A softmax in progress: `out` and `total` are sums of weights exp(score - max). */
typedef struct {
    real max[QUERIES], total[QUERIES];
    real *out; /* [QUERIES, dim] */
} softmax;

/* Subtracting -inf from -inf would give NaN. */
static inline real finite_or_zero(real x) {
    return x == -INFINITY ? 0 : x;
}

/* Turns scores into weights, and brings the sums so far to the new maximum. */
RC_VECTORISED static void update_softmax(softmax *s, real *scores, tile_pair t, int64_t dim) {
    real decay[QUERIES];
    for (int64_t i = 0; i < t.queries; i++) {
        real *row = scores + i * t.keys, max = s->max[i];
#pragma omp simd reduction(max : max)
        for (int64_t j = 0; j < t.keys; j++)
            max = row[j] > max ? row[j] : max;
        real shift = finite_or_zero(max);
        for (int64_t j = 0; j < t.keys; j++)
            row[j] -= shift;
        decay[i] = s->max[i] - shift;
        s->max[i] = max;
    }
    REAL_EXP(scores, scores, t.queries * t.keys);
    REAL_EXP(decay, decay, t.queries);
    for (int64_t i = 0; i < t.queries; i++) {
        real total = 0;
#pragma omp simd reduction(+ : total)
        for (int64_t j = 0; j < t.keys; j++)
            total += scores[i * t.keys + j];
        s->total[i] = s->total[i] * decay[i] + total;
        for (int64_t c = 0; decay[i] != 1 && c < dim; c++)
            s->out[i * dim + c] *= decay[i];
    }
}

/* The merge: earlier blocks act as one key whose score is their lse and whose value is their out.
 */
static void resume_softmax(const rc_block *b, const rc_tile *tile, tile_pair t, softmax *s) {
    const real *lse = (real *)b->lse + t.head * b->queries.rows + t.first_query;
    size_t row_bytes = b->v_head_dim * sizeof(real);
    for (int64_t i = 0; i < t.queries; i++) {
        int64_t vector = (t.first_query + i) * b->heads + t.head;
        s->max[i] = tile->flags & RC_TILE_FIRST ? -INFINITY : lse[i];
        s->total[i] = s->max[i] == -INFINITY ? 0 : 1;
        if (tile->flags & RC_TILE_FIRST)
            memset(s->out + i * b->v_head_dim, 0, row_bytes);
        else
            memcpy(s->out + i * b->v_head_dim, (char *)b->out_sum + vector * row_bytes, row_bytes);
    }
}

static void store_softmax(const rc_block *b, const rc_tile *tile, tile_pair t, softmax *s) {
    real *lse = (real *)b->lse + t.head * b->queries.rows + t.first_query;
    rc_dtype dtype = tile->flags & RC_TILE_LAST ? b->dtype : REAL_DTYPE;
    char *result = tile->flags & RC_TILE_LAST ? b->out : b->out_sum;
    for (int64_t i = 0; i < t.queries; i++) {
        int64_t vector = (t.first_query + i) * b->heads + t.head;
        real *out = s->out + i * b->v_head_dim, total = s->total[i] == 0 ? 1 : s->total[i];
        for (int64_t c = 0; c < b->v_head_dim; c++)
            out[c] /= total;
        lse[i] = (real)(s->max[i] + log((double)total));
        rc_dtype_convert(result + vector * b->v_head_dim * rc_dtype_size(dtype), dtype, out,
                         REAL_DTYPE, b->v_head_dim);
    }
}

static void forward_run(const operands *o, tile_pair t, rc_tile_run run, softmax *s, real *memory) {
    real *weights = memory, *cap_derivative = weights + PAIRS;
    t.cell = cell_of(&o->block->queries, run, QUERIES);
    for (t.first_key = run.lo; t.first_key < run.hi; t.first_key += t.keys) {
        t.keys = rc_min(KEYS - t.first_key % KEYS, run.hi - t.first_key);
        t.first_column = t.first_key - run.lo;
        masked_scores(o, t, weights, cap_derivative);
        update_softmax(s, weights, t, o->v.dim);
        REAL_PRODUCT((rc_product){t.queries, o->v.dim, t.keys, .a = {weights, t.keys, false},
                                  .b = rows_from(o->v, t.head / o->group, t.first_key), .c = s->out,
                                  .c_stride = o->v.dim, .accumulate = true});
    }
}

static void forward_tile(const operands *o, const rc_tile *tile, int64_t head, real *memory) {
    const rc_block *b = o->block;
    const tile_pair t = {head, tile->first,
                         .queries = rc_min(QUERIES, b->queries.rows - tile->first)};
    softmax s = {.out = memory + (int64_t)2 * PAIRS};
    resume_softmax(b, tile, t, &s);
    for (rc_span runs = runs_of(&b->queries, tile); runs.lo < runs.hi; runs.lo++)
        forward_run(o, t, run_at(&b->queries, tile, runs.lo), &s, memory);
    store_softmax(b, tile, t, &s);
}

static void forward_team(void *context) {
    const operands *o = context;
    const rc_block *b = o->block;
    real *memory = o->thread_memory + omp_get_thread_num() * thread_elements(b);
    widen_operands(o, false);
#pragma omp for collapse(2) schedule(dynamic)
    for (int64_t head = b->active_heads.lo; head < b->active_heads.hi; head++)
        for (int64_t i = 0; i < b->queries.tile_count; i++)
            forward_tile(o, &b->queries.tiles[i], head, memory);
}

static void forward(const rc_block *b, void *scratch) {
    operands o = lay_out(b, scratch);
    rc_blas_parallel(team_size(b), forward_team, &o);
}

/* From scores and dP to P = exp(score - lse) and dS = P (dP - delta). */
RC_VECTORISED static void score_gradients(const rc_block *b, tile_pair t, real *p, real *ds) {
    int64_t first = t.head * b->queries.rows + t.first_query;
    const real *lse = (real *)b->lse + first, *delta = (real *)b->delta + first;
    for (int64_t i = 0; i < t.queries; i++) {
        real shift = finite_or_zero(lse[i]);
        for (int64_t j = i * t.keys; j < (i + 1) * t.keys; j++)
            p[j] -= shift;
    }
    REAL_EXP(p, p, t.queries * t.keys);
    for (int64_t i = 0; i < t.queries; i++) {
        real shift = delta[i];
        for (int64_t j = i * t.keys; j < (i + 1) * t.keys; j++)
            ds[j] = p[j] * (ds[j] - shift);
    }
}

static void backward_pair(const operands *o, tile_pair t, real *memory) {
    const rc_block *b = o->block;
    int64_t dim = o->k.dim, v_dim = o->v.dim, kv_head = t.head / o->group;
    int64_t key_vector = t.first_key * b->kv_heads + kv_head;
    real *p = memory, *ds = p + PAIRS, *cap_derivative = ds + PAIRS;
    masked_scores(o, t, p, cap_derivative);
    pair_products(o, t, o->dout, o->v_transposed, ds);
    score_gradients(b, t, p, ds);
    for (int64_t i = 0; b->softcap > 0 && i < t.queries * t.keys; i++)
        ds[i] *= cap_derivative[i];
    REAL_PRODUCT((rc_product){t.keys, v_dim, t.queries, .a = {p, t.keys, true},
                              .b = rows_from(o->dout, t.head, t.first_query),
                              .c = (real *)b->dv_sum + key_vector * v_dim,
                              .c_stride = b->kv_heads * v_dim, .accumulate = true});
    REAL_PRODUCT((rc_product){t.keys, dim, t.queries, .a = {ds, t.keys, true},
                              .b = rows_from(o->q, t.head, t.first_query),
                              .c = (real *)b->dk_sum + key_vector * dim,
                              .c_stride = b->kv_heads * dim, .accumulate = true});
    REAL_PRODUCT((rc_product){t.queries, dim, t.keys, .a = {ds, t.keys, false},
                              .b = rows_from(o->k, kv_head, t.first_key),
                              .c = (real *)b->dq_sum + (t.first_query * b->heads + t.head) * dim,
                              .c_stride = b->heads * dim, .accumulate = true});
}

/* One run of a key tile, in those query tiles whose index is `hand` modulo `hands`. */
static void backward_run(const operands *o, const rc_tile *tile, rc_tile_run run, int64_t kv_head,
                         int64_t hand, int64_t hands, real *memory) {
    const rc_block *b = o->block;
    int64_t lowest = run.lo / QUERIES;
    int64_t first = (lowest + (hand - lowest % hands + hands) % hands) * QUERIES;
    for (; first < run.hi; first += hands * QUERIES) {
        tile_pair t = {.first_query = rc_max(first, run.lo),
                       .cell = cell_of(&b->keys, run, KEYS),
                       .by_key = true};
        t.queries = rc_min(first + QUERIES, run.hi) - t.first_query;
        t.first_column = t.first_query - run.lo;
        const rc_span *spans = b->queries.spans;
        t.first_key = spans ? rc_max(tile->first, spans[t.first_query].lo) : tile->first;
        t.keys = rc_min(tile->first + KEYS,
                        spans ? spans[t.first_query + t.queries - 1].hi : b->keys.rows) -
                 t.first_key;
        if (t.keys <= 0)
            continue;
        for (t.head = rc_max(kv_head * o->group, b->active_heads.lo);
             t.head < rc_min((kv_head + 1) * o->group, b->active_heads.hi); t.head++)
            backward_pair(o, t, memory);
    }
}

static void backward_tile(const operands *o, const rc_tile *tile, int64_t kv_head, int64_t hand,
                          int64_t hands, real *memory) {
    const rc_side *keys = &o->block->keys;
    for (rc_span runs = runs_of(keys, tile); runs.lo < runs.hi; runs.lo++)
        backward_run(o, tile, run_at(keys, tile, runs.lo), kv_head, hand, hands, memory);
}

/* In each round every hand of keys meets a different hand of queries, so no two threads add to the
 * same rows, and each row takes its terms in one order. */
static void backward_team(void *context) {
    const operands *o = context;
    const rc_block *b = o->block;
    real *memory = o->thread_memory + omp_get_thread_num() * thread_elements(b);
    int64_t hands = rc_min(HANDS, o->k_transposed.tiles);
    widen_operands(o, true);
#pragma omp for collapse(2)
    for (int64_t head = o->kv_heads.lo; head < o->kv_heads.hi; head++)
        for (int64_t row = 0; row < b->keys.rows; row++) {
            /* dq = scale dS k. The scores use k_transposed, and take their scale from q. */
            real *k = row_of(o->k, head, row);
            for (int64_t c = 0; c < o->k.dim; c++)
                k[c] *= (real)b->scale;
        }
    for (int64_t round = 0; round < hands; round++) {
#pragma omp for collapse(2) schedule(dynamic)
        for (int64_t head = o->kv_heads.lo; head < o->kv_heads.hi; head++)
            for (int64_t hand = 0; hand < hands; hand++)
                for (int64_t i = hand; i < b->keys.tile_count; i += hands)
                    backward_tile(o, &b->keys.tiles[i], head, (hand + round) % hands, hands,
                                  memory);
    }
}

static void backward(const rc_block *b, void *scratch) {
    operands o = lay_out(b, scratch);
    rc_blas_parallel(team_size(b), backward_team, &o);
}

static void begin_backward(const rc_block *b) {
    int64_t vectors = b->queries.rows * b->heads;
#pragma omp parallel for if (vectors * b->head_dim > PARALLEL_WORK / 16)
    for (int64_t vector = 0; vector < vectors; vector++) {
        real out[RC_MAX_HEAD_DIM], dout[RC_MAX_HEAD_DIM], delta = 0;
        widen(b, out, b->out, vector, b->v_head_dim);
        widen(b, dout, b->dout, vector, b->v_head_dim);
#pragma omp simd reduction(+ : delta)
        for (int64_t c = 0; c < b->v_head_dim; c++)
            delta += out[c] * dout[c];
        ((real *)b->delta)[vector % b->heads * b->queries.rows + vector / b->heads] = delta;
        memset((real *)b->dq_sum + vector * b->head_dim, 0, b->head_dim * sizeof(real));
    }
}

static void add(const rc_addition *addition) {
    enum { PART = 1024 };
    const real *a = addition->a, *b = addition->b;
#pragma omp parallel for if (addition->count > PARALLEL_WORK / 16)
    for (int64_t done = 0; done < addition->count; done += PART) {
        real sum[PART];
        int64_t part = rc_min(PART, addition->count - done);
        for (int64_t i = 0; i < part; i++)
            sum[i] = a[done + i] + (b ? b[done + i] : 0);
        rc_dtype_convert((char *)addition->result + done * rc_dtype_size(addition->dtype),
                         addition->dtype, sum, REAL_DTYPE, part);
    }
}

const rc_cpu_kernel REAL_KERNEL = {forward, backward, begin_backward, add, scratch_bytes};
