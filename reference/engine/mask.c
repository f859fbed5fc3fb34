#include "reference/engine/mask.h"

#include "reference/base/integer.h"

typedef enum { PLAIN, SHIFTED, WRAP_TO_END, WRAP_TO_START } table_type;

typedef struct {
    int64_t lo, hi;
} interval;

/* The case's tables, in order. Returns how many. */
static int list_tables(const rc_case *c, table_type types[RC_MAX_TABLES]) {
    int count = 0;
    if (c->s2_group == 0 || c->heads > 1)
        types[count++] = PLAIN;
    if (c->s2_group > 0)
        types[count++] = SHIFTED;
    if (c->s2_wrap)
        types[count++] = WRAP_TO_END;
    if (c->s2_wrap && !c->causal)
        types[count++] = WRAP_TO_START;
    return count;
}

static rc_span heads_of(const rc_case *c, table_type type) {
    int32_t plain = (int32_t)rc_case_plain_heads(c);
    return type == PLAIN ? (rc_span){0, plain} : (rc_span){plain, (int32_t)c->heads};
}

/* The part of `group` that causality and the window leave to a query at `pos`. */
static interval within_reach(const rc_case *c, int64_t pos, int64_t prefix, interval group) {
    const int64_t far = (int64_t)4 * RC_MAX_ROWS;
    int64_t left = c->window[0] < 0 ? far : rc_min(c->window[0], far);
    int64_t end = pos + 1 + (c->window[1] < 0 ? far : rc_min(c->window[1], far));
    end = c->causal ? rc_min(end, rc_max(pos + 1, prefix)) : end;
    return (interval){rc_clamp(pos - left, group.lo, group.hi), rc_clamp(end, group.lo, group.hi)};
}

/* The keys that a sequence's nth query sees. Its position is that of the key that it is aligned
 * with. Rolling puts the first half-group right after the last, as if its positions were `length`
 * higher. */
static interval seen_by(const rc_case *c, table_type type, int64_t sequence, int64_t query) {
    int64_t size = c->s2_group, half = size / 2, length = rc_case_kv_length(c, sequence);
    int64_t pos = query + length - c->lengths[sequence];
    int64_t prefix = c->prefix_lengths ? c->prefix_lengths[sequence] : 0;
    if (size == 0)
        return within_reach(c, pos, prefix, (interval){0, length});
    if (pos < 0)
        return (interval){0, 0};
    if (type == WRAP_TO_END)
        return pos < half ? within_reach(c, pos + length, 0, (interval){length - half, length})
                          : (interval){length, length};
    if (type == WRAP_TO_START)
        return pos >= length - half ? within_reach(c, pos - length, 0, (interval){0, half})
                                    : (interval){0, 0};
    int64_t first_cut = type == SHIFTED ? half : size;
    int64_t next_cut = first_cut + (pos - first_cut + size) / size * size;
    return within_reach(c, pos, prefix,
                        (interval){rc_max(next_cut - size, 0), rc_min(next_cut, length)});
}

static void localise(const rc_mask_table *table, const rc_shard *queries, const rc_shard *keys,
                     rc_span *spans) {
    /* `hi` stops after the last real key below the span's end, and `scan` at the first real key
     * beyond it. Padding ends a sequence, so none lies between two keys of one span. */
    int32_t lo = 0, hi = 0, scan = 0;
    for (int64_t row = 0; row < queries->rows; row++) {
        int64_t token = queries->token[row];
        if (token == RC_PADDING) {
            lo = hi;
        } else {
            rc_span seen = table->spans[token];
            for (; scan < keys->rows && keys->token[scan] < seen.hi; scan++)
                if (keys->token[scan] != RC_PADDING)
                    hi = scan + 1;
            while (lo < hi && keys->token[lo] < seen.lo)
                lo++;
        }
        spans[row] = (rc_span){lo, hi};
    }
}

rc_status rc_mask_make(const rc_case *c, rc_pool *pool, rc_mask *mask, rc_error *err) {
    table_type types[RC_MAX_TABLES];
    int count = list_tables(c, types);
    *mask = (rc_mask){.count = count, .localise = localise};
    for (int t = 0; t < count; t++) {
        rc_span *spans = rc_pool_alloc(pool, rc_case_tokens(c), sizeof *spans);
        if (!spans)
            return RC_OUT_OF_MEMORY(err);
        mask->tables[t] = (rc_mask_table){heads_of(c, types[t]), spans};
        for (int64_t s = 0, start = 0; s < c->sequences; start += rc_case_kv_length(c, s++))
            for (int64_t pos = 0; pos < c->lengths[s]; pos++) {
                interval seen = seen_by(c, types[t], s, pos);
                *spans++ = (rc_span){(int32_t)(start + seen.lo), (int32_t)(start + seen.hi)};
            }
    }
    return RC_OK;
}

void rc_mask_transpose(const rc_span *of_query, int64_t queries, rc_span *of_key, int64_t keys) {
    rc_span seeing = {0, 0};
    for (int64_t key = 0; key < keys; key++) {
        while (seeing.lo < queries && of_query[seeing.lo].hi <= key)
            seeing.lo++;
        while (seeing.hi < queries && of_query[seeing.hi].lo <= key)
            seeing.hi++;
        of_key[key] = seeing;
    }
}

double rc_mask_pairs(const rc_case *c) {
    table_type types[RC_MAX_TABLES];
    int count = list_tables(c, types);
    double total = 0;
    for (int t = 0; t < count; t++) {
        int64_t pairs = 0;
        for (int64_t s = 0; s < c->sequences; s++)
            for (int64_t pos = 0; pos < c->lengths[s]; pos++) {
                interval seen = seen_by(c, types[t], s, pos);
                pairs += seen.hi - seen.lo;
            }
        rc_span heads = heads_of(c, types[t]);
        total += (double)pairs * (heads.hi - heads.lo);
    }
    return total;
}
