/* What a runner has left in a run's folder so far. */
#ifndef RC_PROTOCOL_SURVEY_H
#define RC_PROTOCOL_SURVEY_H

#include "conformance/protocol/manifest.h"

#include <time.h>

/* From RC_RUN_ANSWERED on, a run is finished. */
typedef enum {
    RC_RUN_NOT_ASKED, /* the case has no such run, or it is excused */
    RC_RUN_UNTOUCHED,
    RC_RUN_BEGUN,
    RC_RUN_ANSWERED, /* every rank has a result file that is not cut short, whoever refused */
    RC_RUN_REFUSED,
    RC_RUN_RAISED,
} rc_run_state;

typedef struct {
    rc_run_state state;
    int64_t ranks;  /* how many raised, or else refused, or else lack a result */
    int64_t rank;   /* the first of those; of errors, the earliest, which is the likely cause */
    bool cut_short; /* that rank's result is there, but unfinished */
    bool has_refusal;
} rc_run_survey;

typedef struct {
    bool any;
    time_t first, last;
} rc_period;

void rc_period_extend(rc_period *period, const rc_period *more);

typedef struct {
    rc_run_survey runs[RC_MAX_RUNS];
    rc_period written; /* of the runner's files; it has none in a case that it left untouched */
} rc_survey;

/* Looks at each of an entry's runs in `folder`. */
rc_survey rc_survey_take(const rc_manifest *manifest, const char *folder, const rc_entry *entry);

/* How many runs are in a state from `least` to `most`. */
int rc_survey_count(const rc_survey *survey, rc_run_state least, rc_run_state most);

static inline bool rc_survey_is_finished(const rc_survey *survey) {
    return rc_survey_count(survey, RC_RUN_UNTOUCHED, RC_RUN_BEGUN) == 0;
}

static inline bool rc_survey_has_error(const rc_survey *survey) {
    return rc_survey_count(survey, RC_RUN_RAISED, RC_RUN_RAISED) > 0;
}

/* RC_MAX_RUNS if no run has one. */
int rc_survey_first_refusal(const rc_survey *survey);

/* One refusal is enough for a case. For a runner that did not die in this one, this drops the runs
 * that it then left alone. */
void rc_survey_excuse(rc_survey *survey);

#endif
