/* For each row of a mask, the sums of some terms over its runs, which the references in linear time
 * are made of. A row's sums come from those of the row before, and what differs between them. */
#ifndef RC_EXACT_SLIDING_H
#define RC_EXACT_SLIDING_H

#include "reference/problem/mask.h"

/* The columns of a row may be summed by class. */
enum { RC_MOST_CLASSES = 32, RC_MOST_SLIDING_SUMS = RC_MOST_CLASSES * (RC_MAX_HEAD_DIM + 1) };

/* What a row holds of one class. */
typedef struct {
    int64_t count;
    const double *totals; /* [width]; all 0 if the count is */
} rc_class_sum;

typedef struct {
    const rc_runs *table;
    int64_t rows, columns;
    int64_t width; /* a column's terms; times the classes, at most RC_MOST_SLIDING_SUMS */
    int classes;
    const uint8_t *class_of; /* [columns]; NULL for one class */
    /* Gives a column's terms, which must be finite. It may write them to `room`. */
    const double *(*terms)(void *context, int64_t column, double *room);
    void (*visit)(void *context, int64_t row, const rc_class_sum *sums);
    void *context;
} rc_sliding;

/* Visits every row in order. */
void rc_sliding_run(const rc_sliding *sliding);

#endif
