/* Wrong query-key pairs that were read off a probe. */
#ifndef RC_JUDGE_FINDING_H
#define RC_JUDGE_FINDING_H

#include <stdint.h>

enum { RC_MOST_SAMPLED = 96 }; /* rows that a diagnosis examines */

typedef enum { RC_UNREAD, RC_MISSED, RC_EXTRA, RC_DOUBLED, RC_SEES_PADDING } rc_pair_fault;

enum { RC_SEVERAL_RANKS = -1 };

/* Tokens first to last, all on one rank or not. */
typedef struct {
    int64_t first, last, count, rank;
} rc_pair_side;

typedef struct {
    rc_pair_fault fault;
    rc_pair_side queries, keys;
    int64_t head;
    int64_t step; /* at which the keys reach the queries, moving to the next rank; -1 if several */
    int rivals;
} rc_finding;

/* Those that have no rivals. */
typedef struct {
    int count;
    rc_finding each[RC_MOST_SAMPLED];
} rc_findings;

#endif
