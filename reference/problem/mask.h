/* A compiled mask: the keys that each query sees, as plain data. Nothing that uses it reads a
 * case's mask keys. */
#ifndef RC_PROBLEM_MASK_H
#define RC_PROBLEM_MASK_H

#include "reference/problem/case.h"
#include "reference/problem/run_table.h"

/* Consecutive query heads that are masked alike. */
typedef struct {
    rc_span heads;
    rc_runs *of_query; /* [queries], in key tokens */
    rc_runs *of_key;   /* [keys], in query tokens; NULL until rc_mask_transpose */
} rc_mask_group;

/* What no row of one side has more of. */
typedef struct {
    int64_t pairs, gaps;
} rc_mask_extent;

/* It always covers a whole case. No pair crosses from one sequence to another. */
struct rc_mask {
    int64_t queries, keys;
    int64_t group_count;
    rc_mask_group *groups;
    int64_t first_head; /* of the part of the case in hand, which numbers its heads from 0 */
    rc_mask_extent most_of_query, most_of_key; /* the second is 0 until rc_mask_transpose */
    double pairs;                              /* over all heads */
    double paneled_pairs; /* with those that lie between a row's scattered keys */
    bool wraps;           /* its gaps are where a run goes on at the start of its sequence */
    const char *origin;   /* the tensor that it was read from, or NULL */
};

/* The mask lives in the pool, and may borrow from the case's given masks. */
rc_status rc_mask_make(const rc_case *c, rc_pool *pool, rc_mask *mask, rc_error *err);

/* Adds each key's queries. */
rc_status rc_mask_transpose(rc_mask *mask, rc_pool *pool, rc_error *err);

/* A mask with no tables yet, whose groups start at head 0 and wherever `starts_group` says. */
rc_mask rc_mask_of_groups(const rc_case *c, const bool *starts_group, rc_pool *pool);

/* About how much memory both sides of the case's mask take, as far as its keys tell. */
double rc_mask_bytes(const rc_case *c);

/* The `pairs` of the case's mask, and its `paneled_pairs`; infinite if it does not fit in memory.
 */
double rc_mask_pairs(const rc_case *c, bool paneled);

static inline const rc_mask_group *rc_mask_group_of(const rc_mask *mask, int64_t head) {
    int64_t first = 0;
    for (int64_t last = mask->group_count - 1; first < last;) {
        int64_t middle = (first + last) / 2;
        if (mask->groups[middle].heads.hi <= mask->first_head + head)
            first = middle + 1;
        else
            last = middle;
    }
    return &mask->groups[first];
}

static inline const rc_runs *rc_mask_keys(const rc_mask *mask, int64_t head, int64_t query) {
    return &rc_mask_group_of(mask, head)->of_query[query];
}

/* `head` is a query head. */
static inline const rc_runs *rc_mask_queries(const rc_mask *mask, int64_t head, int64_t key) {
    return &rc_mask_group_of(mask, head)->of_key[key];
}

static inline bool rc_mask_sees(const rc_mask *mask, int64_t head, int64_t query, int64_t key) {
    return rc_runs_hold(rc_mask_keys(mask, head, query), key);
}

/* [groups, queries], in the pool: the total of a value over each query's keys. `before` has its
 * total up to each key. NULL if the pool runs out. */
int32_t *rc_mask_totals(const rc_mask *mask, const int64_t *before, rc_pool *pool);

/* A query's place in those. */
static inline int64_t rc_mask_row(const rc_mask *mask, int64_t head, int64_t query) {
    return (rc_mask_group_of(mask, head) - mask->groups) * mask->queries + query;
}

/* One query's keys as a runner gets them under top_k: in a seeded order, and then -1s. Padding has
 * the token -1. */
void rc_mask_list_keys(const rc_case *c, const rc_mask *mask, int64_t token, int32_t *list);

/* The same for each of some tokens: [count, top_k]. */
void rc_mask_list_all_keys(const rc_case *c, const rc_mask *mask, const int64_t *tokens,
                           int64_t count, int32_t *lists);

#endif
