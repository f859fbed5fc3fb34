/* Holds sharded results to the truth. */
#ifndef RC_JUDGE_H
#define RC_JUDGE_H

#include "conformance/truth.h"
#include "reference/layout.h"

typedef enum {
    RC_VERDICT_SKIPPED,
    RC_VERDICT_PASS,
    RC_VERDICT_FAIL,
    RC_VERDICT_HANG,
    RC_VERDICT_CRASH,
    RC_VERDICTS,
} rc_verdict;

extern const char *const rc_verdict_names[RC_VERDICTS];

/* One token of one head. */
typedef struct {
    int64_t rank, row, token, head;
    int64_t channel; /* with the largest error */
    double got, expected;
    double error, bound; /* lengths over all channels; the error of a NaN is infinite */
} rc_place;

/* One tensor's figures. `rms` and `bias` are in units of the truth's noise. */
typedef struct {
    int64_t rows, wrong_rows; /* counting each head's by itself */
    int64_t first_wrong_token, last_wrong_token;
    rc_place worst;     /* by error over bound */
    int64_t dirty_rows; /* padding whose gradient is not 0 */
    rc_place first_dirty;
    double rms, rms_bound;
    double bias, bias_bound; /* the mean error along the true row, weighted by its length */
    double slope;            /* of the result against the truth: 1.02 is 2% high */
    bool has_signal;         /* some true row is longer than its bound, so zeros would fail */
    bool passed;
} rc_figures;

typedef struct {
    rc_verdict verdict;
    char message[2048];             /* lines; for a pass, empty unless a tensor has no signal */
    bool judged;                    /* the figures are set */
    rc_figures figures[RC_TENSORS]; /* from RC_OUT on */
} rc_result;

/* `shards` has one entry per rank, of any dtype. The verdict is a pass or a failure, or a skip if
 * the case has no tokens. */
void rc_judge(const rc_case *c, const rc_truth *truth, const rc_layout *layout,
              const rc_tensors *shards, rc_result *result);

/* The result of work that gave the judge nothing, by how it ended. */
void rc_result_unjudged(rc_result *result, rc_status status, const char *message);

/* The largest error over bound of any row. */
double rc_result_margin(const rc_result *result);

#endif
