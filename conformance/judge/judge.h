/* Holds one run's sharded results to the truth. */
#ifndef RC_JUDGE_JUDGE_H
#define RC_JUDGE_JUDGE_H

#include "conformance/judge/aggregate.h"
#include "conformance/judge/error_map.h"
#include "conformance/judge/finding.h"

typedef enum {
    RC_VERDICT_SKIPPED,
    RC_VERDICT_PASS,
    RC_VERDICT_REFUSED,
    RC_VERDICT_FAIL,
    RC_VERDICT_HANG,
    RC_VERDICT_CRASH,
    RC_VERDICT_INCONCLUSIVE, /* nothing failed, but a gross fault would have passed too */
    RC_VERDICTS,
} rc_verdict;

extern const char *const rc_verdict_names[RC_VERDICTS];

typedef struct {
    const rc_case *c; /* a part of `whole_case`, whose heads the results have; or the same */
    const rc_case *whole_case;
    const rc_layout *layout;
    const rc_mask *mask; /* of `c`, by query and by key */
    const rc_truth *truth;
    const rc_tensors *results; /* per rank, of any dtype; a missing tensor is NULL */
} rc_evidence;

/* One token of one head. */
typedef struct {
    rc_kind kind;
    int64_t rank, row, token, head;
    int64_t channel; /* with the largest error */
    double got, expected;
    double error, bound; /* as rc_judge_distance measures them */
} rc_place;

/* One tensor's figures. */
typedef struct {
    /* If not, nothing is set: the rules leave it out, it is empty, or it is a missing lse. */
    bool judged;
    bool passed;
    bool has_signal;          /* some true row is longer than its bound, so zeros would fail */
    int64_t rows, wrong_rows; /* counting each head's by itself */
    int64_t first_wrong_token, last_wrong_token;
    rc_place worst;     /* by error over bound */
    int64_t dirty_rows; /* padding whose gradient is not 0 */
    rc_place first_dirty;
    int64_t unfinite_padding_rows;
    rc_aggregate aggregate; /* of the worst group of rows; 0 unless the kind is dense */
    double relative_bound; /* the bound over the true row's length, typically; not set for dsinks */
    rc_error_map map;      /* by the whole case's heads; not set for dsinks */
} rc_figures;

/* How wrong one tensor is on one kind of input, at most. */
typedef struct {
    bool judged, failed;
    double worst, rms;  /* a row's error over its bound; that of rc_aggregate */
    int64_t wrong_rows; /* padding too */
} rc_severity;

typedef struct {
    rc_verdict verdict;
    char message[8192];             /* lines; for a pass, what it does not cover, if anything */
    char cause[1024];               /* the message's tested hypothesis, or empty */
    bool out_of_memory;             /* some run was not judged for that reason */
    rc_figures figures[RC_TENSORS]; /* from RC_OUT on */
    int64_t sampled_tokens; /* 0, or the only rows of out, lse and dq that random inputs checked */
    rc_findings findings;   /* behind the message's `pairs` lines */

    /* What tells one failure from another. */
    rc_severity severities[RC_TENSORS][RC_KINDS];
    int judged_runs, unjudged_runs;
    bool unreached; /* nothing shows that the runner got as far as this case */
} rc_result;

/* The length of a - b; in a probe, its largest channel. Infinite if it holds a NaN. */
double rc_judge_distance(const rc_evidence *e, rc_tensor tensor, const double *a, const double *b);

/* Completes a place, of which the rank, row and head are given, with its channel if it is wrong,
 * and reads its row into `got`. Padding is expected to be 0. False if that rank has no such result,
 * or only a share that is added to an earlier one.
 */
bool rc_judge_row(const rc_evidence *e, rc_tensor tensor, rc_place *place, double *got);

static inline bool rc_place_is_wrong(const rc_place *place) {
    return !(place->error <= place->bound);
}

/* RC_TENSORS if none did. */
rc_tensor rc_first_failed(const rc_figures figures[RC_TENSORS]);

/* Sets the figures from RC_OUT on, and returns rc_first_failed of them. */
rc_tensor rc_judge(const rc_evidence *e, rc_figures figures[RC_TENSORS]);

/* Makes each figure of `all` the worse of itself and that of another run. */
void rc_figures_merge(rc_figures *all, const rc_figures *run);

/* The verdict on work that gave the judge nothing, by how it ended. */
rc_verdict rc_verdict_of(rc_status status);
void rc_result_unjudged(rc_result *result, rc_status status, const char *message);

/* The largest error over bound of any row. */
double rc_result_margin(const rc_result *result);

/* The largest of any row's error, any RMS and any bias, each over its limit. Infinite if a check
 * failed that has no limit. */
double rc_result_excess(const rc_result *result);

#endif
