#include "conformance/formats/case_json.h"
#include "conformance/io/json_file.h"
#include "tools/library/boundary.h"

#include <inttypes.h>

static rc_status read_case(const char *json, ringcheck_case *c, rc_error *err) {
    json_t *keys;
    RC_TRY(rc_json_parse("the case", json, &keys, err));
    rc_status status = rc_case_from_json(keys, &c->pool, &c->c, err);
    json_decref(keys);
    RC_TRY(status);
    RC_TRY(rc_case_check(&c->c, err));
    if (c->c.top_k > 0)
        RC_TRY(rc_mask_make(&c->c, &c->pool, &c->lists, err));
    return rc_layout_make(&c->c, &c->pool, &c->layout, err);
}

static rc_status create(const char *json, ringcheck_case **c, rc_error *err) {
    RC_API_NEEDS(c);
    *c = NULL;
    RC_API_NEEDS(json);
    rc_pool pool = {0};
    ringcheck_case *made = rc_pool_alloc(&pool, 1, sizeof *made);
    if (!made)
        return RC_OUT_OF_MEMORY(err);
    made->pool = pool;
    rc_status status = read_case(json, made, err);
    if (status == RC_OK)
        *c = made;
    else
        ringcheck_case_free(made);
    return status;
}

ringcheck_status ringcheck_case_create(const char *json, ringcheck_case **c,
                                       ringcheck_error *error) {
    rc_error err;
    return rc_api_return(create(json, c, &err), &err, error);
}

void ringcheck_case_free(ringcheck_case *c) {
    if (c)
        rc_pool_free(&c->pool);
}

static rc_status show_shard(const ringcheck_case *c, int rank, ringcheck_shard *shard,
                            rc_error *err) {
    RC_API_NEEDS(c);
    RC_API_NEEDS(shard);
    RC_TRY(rc_api_check_rank(&c->c, rank, err));
    const rc_shard *queries = &c->layout.shards[rank], *keys = &c->layout.key_shards[rank];
    *shard = (ringcheck_shard){queries->rows, keys->rows, queries->token, keys->token};
    return RC_OK;
}

ringcheck_status ringcheck_case_shard(const ringcheck_case *c, int rank, ringcheck_shard *shard,
                                      ringcheck_error *error) {
    rc_error err;
    return rc_api_return(show_shard(c, rank, shard, &err), &err, error);
}

static rc_status write_offsets(const ringcheck_case *c, int rank, int64_t *of_queries,
                               int64_t *of_keys, int64_t count, rc_error *err) {
    RC_API_NEEDS(c);
    RC_TRY(rc_api_check_rank(&c->c, rank, err));
    if (count != c->c.sequences + 1)
        return RC_FAIL(err, RC_INVALID,
                       "count is %" PRId64 ", and cu_seqlens has %" PRId64 " numbers", count,
                       c->c.sequences + 1);
    const rc_case keys = rc_case_of_keys(&c->c);
    if (of_queries)
        rc_layout_offsets(&c->c, rank, of_queries);
    if (of_keys)
        rc_layout_offsets(&keys, rank, of_keys);
    return RC_OK;
}

ringcheck_status ringcheck_case_cu_seqlens(const ringcheck_case *c, int rank, int64_t *of_queries,
                                           int64_t *of_keys, int64_t count,
                                           ringcheck_error *error) {
    rc_error err;
    return rc_api_return(write_offsets(c, rank, of_queries, of_keys, count, &err), &err, error);
}

static rc_status write_lists(const ringcheck_case *c, int rank, int32_t *indices, int64_t count,
                             rc_error *err) {
    RC_API_NEEDS(c);
    RC_TRY(rc_api_check_rank(&c->c, rank, err));
    const rc_shard *queries = &c->layout.shards[rank];
    if (c->c.top_k == 0)
        return RC_FAIL(err, RC_INVALID, "the case has no top_k, and so no key_indices");
    if (count != queries->rows * c->c.top_k)
        return RC_FAIL(err, RC_INVALID,
                       "count is %" PRId64 ", and key_indices has %" PRId64 " rows of %" PRId64,
                       count, queries->rows, c->c.top_k);
    if (count > 0)
        RC_API_NEEDS(indices);
    rc_mask_list_all_keys(&c->c, &c->lists, queries->token, queries->rows, indices);
    return RC_OK;
}

ringcheck_status ringcheck_case_key_indices(const ringcheck_case *c, int rank, int32_t *indices,
                                            int64_t count, ringcheck_error *error) {
    rc_error err;
    return rc_api_return(write_lists(c, rank, indices, count, &err), &err, error);
}
