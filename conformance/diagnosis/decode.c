#include "conformance/diagnosis/decode.h"

#include "conformance/inputs/draw.h"
#include "conformance/inputs/inputs.h"
#include "conformance/inputs/probe.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_MATCHES = 4096, /* that are looked at for one row */
    /* With fewer channels, some long run of tokens has the right sum by chance. */
    LEAST_CHANNELS_FOR_RUNS = 32,
};

/* A place between two tokens of a line: one rank's real tokens, or all tokens in order. Codes are
 * hashed linearly, so the hash of a run is the difference of the marks at its ends. */
typedef struct {
    uint64_t hash; /* of all codes before it */
    int64_t index;
} mark;

typedef struct {
    const rc_sample *sample;
    const rc_evidence *e;
    bool by_key;            /* the rows are keys, and the codes are the queries' */
    const rc_shard *shards; /* of the side that has the codes */
    int64_t coded_tokens, channels;
    rc_probe probe;
    uint64_t channel_hashes[RC_MAX_HEAD_DIM];
    int64_t *owners; /* [tokens] */
    int64_t *tokens; /* the lines, one after another, each with a spare place at its end */
    int64_t *line_starts;
    uint64_t *code_hashes; /* [tokens] */
    mark *marks;           /* by line and hash */
    int64_t coded_head;
} decoder;

static int64_t lines(const decoder *d) {
    return d->e->layout->ranks + 1;
}

static bool lay_out_lines(decoder *d, rc_pool *pool) {
    const rc_layout *layout = d->e->layout;
    int64_t tokens = d->coded_tokens, places = 2 * tokens + lines(d), at = 0;
    d->owners = rc_pool_alloc(pool, tokens, sizeof *d->owners);
    d->tokens = rc_pool_alloc(pool, places, sizeof *d->tokens);
    d->line_starts = rc_pool_alloc(pool, lines(d) + 1, sizeof *d->line_starts);
    d->code_hashes = rc_pool_alloc(pool, tokens, sizeof *d->code_hashes);
    d->marks = rc_pool_alloc(pool, places, sizeof *d->marks);
    if (pool->exhausted)
        return false;
    for (int64_t rank = 0; rank < layout->ranks; rank++, at++) {
        d->line_starts[rank] = at;
        for (int64_t row = 0; row < d->shards[rank].rows; row++)
            if (d->shards[rank].token[row] != RC_PADDING) {
                d->tokens[at] = d->shards[rank].token[row];
                d->owners[d->tokens[at++]] = rank;
            }
    }
    d->line_starts[layout->ranks] = at;
    d->line_starts[lines(d)] = places;
    for (int64_t token = 0; token < tokens; token++)
        d->tokens[at++] = token;
    return true;
}

static int by_hash(const void *left, const void *right) {
    const mark *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

static void load_codes(decoder *d, int64_t coded_head) {
    if (d->coded_head == coded_head)
        return;
    d->coded_head = coded_head;
    for (int64_t token = 0; token < d->coded_tokens; token++) {
        int8_t code[RC_MAX_HEAD_DIM];
        rc_probe_code(d->e->c, &d->e->truth->exact, d->sample->tensor, token, coded_head, code);
        d->code_hashes[token] = 0;
        for (int64_t c = 0; c < d->channels; c++)
            d->code_hashes[token] += (uint64_t)code[c] * d->channel_hashes[c];
    }
    for (int64_t line = 0; line < lines(d); line++) {
        int64_t start = d->line_starts[line], end = d->line_starts[line + 1];
        uint64_t hash = 0;
        for (int64_t at = start; at < end; at++) {
            d->marks[at] = (mark){hash, at};
            hash += at + 1 < end ? d->code_hashes[d->tokens[at]] : 0;
        }
        qsort(d->marks + start, end - start, sizeof(mark), by_hash);
    }
}

/* One row's search. */
typedef struct {
    const rc_place *place;
    int64_t query_head;
    double keys; /* that the result was divided by; 0 in the backward, which does not count them */
    int matches;
    rc_wrong_pairs *best;
} search;

static bool is_visible(const decoder *d, const search *s, int64_t other) {
    int64_t own = s->place->token;
    return rc_mask_sees(d->e->mask, s->query_head, d->by_key ? other : own,
                        d->by_key ? own : other);
}

/* The shortest run wins. */
static void consider(const decoder *d, search *s, int64_t from, int64_t to, int sign) {
    int64_t count = to - from;
    rc_wrong_pairs *best = s->best;
    if (count < 1 || (best->fault != RC_UNREAD && count > best->count))
        return;
    if (s->keys > 0) {
        double keys =
            rc_probe_divisor(&d->probe, s->place->token, s->query_head) + (double)(sign * count);
        if (fabs(keys / s->keys - 1) > 0.1)
            return;
    }
    bool visible = is_visible(d, s, d->tokens[from]);
    rc_wrong_pairs found = {sign < 0  ? RC_MISSED
                            : visible ? RC_DOUBLED
                                      : RC_EXTRA,
                            d->tokens[from],
                            d->tokens[to - 1],
                            count,
                            d->owners[d->tokens[from]],
                            s->query_head,
                            0};
    for (int64_t at = from; at < to; at++) {
        if (is_visible(d, s, d->tokens[at]) != (visible || sign < 0))
            return;
        found.rank = d->owners[d->tokens[at]] == found.rank ? found.rank : RC_SEVERAL_RANKS;
    }
    bool from_all_tokens = from >= d->line_starts[lines(d) - 1];
    if (from_all_tokens && found.rank != RC_SEVERAL_RANKS)
        return;
    if (best->fault == RC_UNREAD || count < best->count) {
        *best = found;
        return;
    }
    best->rivals++;
}

/* The marks are sorted, so their partners' hashes rise too, but for one wrap past 0. */
static void match_line(const decoder *d, search *s, int64_t line, uint64_t hash, int sign) {
    const mark *first = d->marks + d->line_starts[line], *end = d->marks + d->line_starts[line + 1];
    const mark *partner = first;
    uint64_t previous = 0;
    for (const mark *m = first; m < end; m++) {
        uint64_t wanted = m->hash + (sign > 0 ? hash : -hash);
        partner = wanted < previous ? first : partner;
        previous = wanted;
        while (partner < end && partner->hash < wanted)
            partner++;
        for (const mark *p = partner; p < end && p->hash == wanted && s->matches++ < MOST_MATCHES;
             p++)
            consider(d, s, m->index, p->index, sign);
    }
}

static void match_tokens(const decoder *d, search *s, int64_t line, uint64_t hash, int sign) {
    for (int64_t at = d->line_starts[line]; at + 1 < d->line_starts[line + 1]; at++)
        if (d->code_hashes[d->tokens[at]] == (sign > 0 ? hash : -hash))
            consider(d, s, at, at + 1, sign);
}

/* Searches for got / got_unit - expected / unit, if that is whole in every channel. */
static void match(const decoder *d, search *s, const rc_sampled_row *row, double got_unit,
                  double unit) {
    const rc_case *c = d->e->c;
    const double *expected =
        rc_tensor_at(c, &d->e->truth->exact, d->sample->tensor, row->place.token, row->place.head);
    uint64_t hash = 0;
    for (int64_t channel = 0; channel < d->channels; channel++) {
        double codes = row->got[channel] / got_unit - expected[channel] / unit;
        if (!(fabs(codes - round(codes)) < 0.4 && fabs(codes) < RC_MAX_ROWS))
            return;
        hash += (uint64_t)llround(codes) * d->channel_hashes[channel];
    }
    bool runs = d->channels / (d->by_key ? d->probe.head_lanes : 1) >= LEAST_CHANNELS_FOR_RUNS;
    for (int64_t line = 0; hash != 0 && line < lines(d); line++)
        for (int sign = -1; sign <= 1; sign += 2)
            (runs ? match_line : match_tokens)(d, s, line, hash, sign);
    if (s->matches >= MOST_MATCHES)
        s->best->fault = RC_UNREAD;
}

/* Padding has the same v in every channel. */
static void match_padding(const decoder *d, const rc_sampled_row *row, rc_wrong_pairs *best) {
    const rc_evidence *e = d->e;
    const double *expected =
        rc_tensor_at(e->c, &e->truth->exact, RC_OUT, row->place.token, row->place.head);
    double keys = rc_probe_divisor(&d->probe, row->place.token, row->place.head);
    double v = rc_inputs_padding(e->c, RC_PROBE_OUT, RC_V), added = 0, room = 0,
           predicted[RC_MAX_HEAD_DIM];
    for (int64_t c = 0; c < d->channels; c++) {
        added += keys * (row->got[c] - expected[c]);
        room += v - row->got[c];
    }
    double count = round(added / room);
    for (int64_t c = 0; c < d->channels; c++)
        predicted[c] = (keys * expected[c] + count * v) / (keys + count);
    if (count >= 1 &&
        count <= (double)(rc_tensors_padded(e->c, RC_FP64).key_rows - d->coded_tokens) &&
        d->channels >= 8 &&
        rc_judge_distance(e, RC_OUT, row->got, predicted) <=
            row->place.bound + 0.02 * row->place.error)
        *best = (rc_wrong_pairs){RC_SEES_PADDING, .count = (int64_t)count,
                                 .query_head = row->place.head};
}

/* A forward that misses keys also divides by fewer. Its largest channel holds a whole number of
 * codes, about one per rank at most. */
static void decode_row(const decoder *d, const rc_sampled_row *row, int64_t query_head,
                       rc_wrong_pairs *best) {
    const rc_evidence *e = d->e;
    rc_tensor tensor = d->sample->tensor;
    double unit =
        rc_probe_pair(&d->probe, &e->truth->exact, tensor, row->place.token, row->place.head);
    search s = {&row->place, query_head, tensor == RC_OUT ? RC_PROBE_V / unit : 0, 0, best};
    match(d, &s, row, unit, unit);
    if (tensor != RC_OUT)
        return;
    double largest = 0;
    for (int64_t c = 0; c < d->channels; c++)
        largest = fmax(largest, fabs(row->got[c]));
    for (int64_t codes = 1; best->fault == RC_UNREAD && codes <= rc_min(2 * e->c->ranks, 32);
         codes++) {
        s = (search){&row->place, query_head, RC_PROBE_V * (double)codes / largest, 0, best};
        match(d, &s, row, largest / (double)codes, unit);
    }
    if (best->fault == RC_UNREAD)
        match_padding(d, row, best);
}

rc_wrong_pairs *rc_decode(const rc_sample *sample, rc_pool *pool) {
    const rc_evidence *e = sample->evidence;
    bool by_key = rc_tensor_is_per_key(sample->tensor);
    decoder d = {sample,
                 e,
                 by_key,
                 by_key ? e->layout->shards : e->layout->key_shards,
                 by_key ? e->truth->exact.rows : e->truth->exact.key_rows,
                 rc_tensor_channels(e->c, sample->tensor),
                 rc_probe_make(e->c, e->mask),
                 .coded_head = -1};
    rc_wrong_pairs *found = rc_pool_zeros(pool, sample->count, sizeof *found);
    if (!found || !lay_out_lines(&d, pool))
        return NULL;
    for (int64_t channel = 0; channel < d.channels; channel++)
        d.channel_hashes[channel] = rc_draw(e->c, RC_STREAM_HASHES, 0, 0, channel).v[0];
    for (int64_t head = 0; head < e->c->heads; head++) {
        int64_t kv_head = head / (e->c->heads / e->c->kv_heads);
        for (int i = 0; i < sample->count; i++) {
            const rc_sampled_row *row = &sample->rows[i];
            if (!rc_place_is_wrong(&row->place) || row->place.head != (d.by_key ? kv_head : head))
                continue;
            load_codes(&d, d.by_key ? head : kv_head);
            decode_row(&d, row, head, &found[i]);
        }
    }
    return found;
}
