#include "conformance/workload/summary.h"

#include "conformance/formats/case_json.h"
#include "conformance/workload/holdings.h"

/* Ranks times sequences, above which the lists per sequence would take gigabytes. */
enum { MOST_LISTED = 1 << 22 };

/* Rows of padding above which a choice is not worth the seconds that weighing it takes. */
enum { MOST_WEIGHED_PADDING = 1 << 24 };

/* A whole number wherever a double holds it exactly. */
static json_t *count_to_json(double count) {
    return count <= 0x1p53 ? json_integer((json_int_t)count) : json_real(count);
}

static json_t *padding_of(const rc_case *c) {
    const rc_tensors rows = rc_tensors_padded(c, c->dtype);
    return json_pack("{ss sI sI}", "uneven", rc_uneven_names[c->uneven], "padding",
                     (json_int_t)(rows.rows - rc_case_tokens(c)), "kv_padding",
                     (json_int_t)(rows.key_rows - rc_case_keys(c)));
}

static json_t *balance_of(const rc_workload *w) {
    const rc_case *c = &w->plan.c;
    json_t *of_rank = json_array();
    for (int64_t rank = 0; rank < c->ranks; rank++)
        json_array_append_new(of_rank, json_integer(w->plan.layout.shards[rank].rows));
    json_t *balance = padding_of(c);
    json_object_update_new(balance, json_pack("{so sf sf}", "rows", of_rank, "imbalance",
                                              w->imbalance, "step_imbalance", w->step_imbalance));
    return balance;
}

/* A way that would make the case invalid is left out. */
static rc_status add_choice(const rc_workload *w, rc_uneven uneven, json_t *choices,
                            rc_error *err) {
    rc_case c = w->plan.c;
    c.uneven = uneven;
    if (rc_case_check(&c, err) != RC_OK)
        return RC_OK;
    if (uneven != w->plan.c.uneven &&
        rc_case_rows(&c) - rc_case_tokens(&c) > MOST_WEIGHED_PADDING) {
        json_array_append_new(choices, padding_of(&c));
        return RC_OK;
    }
    rc_pool pool = {0};
    rc_workload other = *w;
    rc_status status =
        uneven == w->plan.c.uneven ? RC_OK : rc_workload_make(&c, &pool, &other, err);
    if (status == RC_OK)
        json_array_append_new(choices, balance_of(&other));
    rc_pool_free(&pool);
    return status;
}

rc_status rc_summary_totals(const rc_workload *w, json_t **totals, rc_error *err) {
    const rc_case *c = &w->plan.c;
    json_t *choices = json_array(), *padded = json_array();
    for (int64_t s = 0; s < c->sequences; s++)
        json_array_append_new(padded, json_integer(rc_case_padded_length(c, s)));
    *totals = json_pack("{so sI so so si so}", "case", rc_case_to_json(c), "tokens",
                        (json_int_t)rc_case_tokens(c), "padded_lengths", padded, "pairs",
                        count_to_json(w->total_pairs), "steps", w->plan.steps, "choices", choices);
    if (json_object_update_new(*totals, balance_of(w)) != 0)
        return RC_OUT_OF_MEMORY(err);
    for (rc_uneven uneven = 0; uneven < RC_UNEVENS && rc_workload_is_uneven(c); uneven++)
        RC_TRY(add_choice(w, uneven, choices, err));
    return RC_OK;
}

static json_t *holdings_to_json(const rc_shard *shard) {
    json_t *list = json_array();
    for (int64_t row = 0; row < shard->rows;) {
        const rc_holding h = rc_holding_at(shard, row);
        json_array_append_new(list, rc_integers_to_json((int64_t[]){h.first, h.rows, h.stride}, 3));
        row += h.rows;
    }
    return list;
}

static rc_status add_holdings(const rc_workload *w, bool of_keys, json_t *ranks, rc_error *err) {
    static const char *const names[2][4] = {{"rows", "padding", "holds", "cu_seqlens"},
                                            {"kv_rows", "kv_padding", "kv_holds", "kv_cu_seqlens"}};
    const rc_case *c = &w->plan.c;
    const char *const *name = names[of_keys];
    int64_t count = c->sequences + 1;
    bool listed = c->ranks * c->sequences <= MOST_LISTED;
    rc_pool pool = {0};
    const int64_t *offsets = listed ? rc_holdings_offsets(c, of_keys, count, &pool) : NULL;
    bool whole = offsets || !listed;
    for (int64_t rank = 0; whole && rank < c->ranks; rank++) {
        const rc_shard *shard = rc_tensor_shard(&w->plan.layout, of_keys ? RC_K : RC_Q, rank);
        json_t *fields =
            json_pack("{sI sI so so}", name[0], (json_int_t)shard->rows, name[1],
                      (json_int_t)rc_holdings_padding(shard), name[2],
                      listed ? holdings_to_json(shard) : json_null(), name[3],
                      listed ? rc_integers_to_json(offsets + rank * count, count) : json_null());
        whole = json_object_update_new(json_array_get(ranks, rank), fields) == 0;
    }
    rc_pool_free(&pool);
    return whole ? RC_OK : RC_OUT_OF_MEMORY(err);
}

static json_t *steps_to_json(const rc_workload *w, int32_t rank) {
    json_t *pairs = json_array(), *bytes[] = {json_array(), json_array()};
    for (int32_t step = 0; step < w->plan.steps; step++)
        json_array_append_new(pairs, count_to_json(rc_workload_pairs(w, rank, step)));
    for (rc_pass pass = RC_FORWARD; pass <= RC_BACKWARD; pass++)
        for (int32_t step = 0; step < w->plan.steps + (pass == RC_BACKWARD); step++)
            json_array_append_new(bytes[pass],
                                  json_integer(rc_workload_bytes(w, pass, rank, step)));
    return json_pack("{si so so so}", "rank", rank, "pairs", pairs, "forward_bytes",
                     bytes[RC_FORWARD], "backward_bytes", bytes[RC_BACKWARD]);
}

rc_status rc_summary_add_ranks(const rc_workload *w, json_t *totals, rc_error *err) {
    /* Three numbers for each rank and step, of some 48 bytes each. */
    RC_TRY(rc_memory_check(3 * 48.0 * (double)w->plan.c.ranks * w->plan.steps, err));
    json_t *ranks = json_array();
    if (json_object_set_new(totals, "ranks", ranks) != 0)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t rank = 0; rank < w->plan.c.ranks; rank++)
        json_array_append_new(ranks, steps_to_json(w, rank));
    RC_TRY(add_holdings(w, false, ranks, err));
    return w->plan.c.kv_lengths ? add_holdings(w, true, ranks, err) : RC_OK;
}
