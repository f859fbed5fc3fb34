#include "conformance/diagnosis/misplaced.h"

#include <inttypes.h>

enum { FEWEST_ROWS = 4, FEWEST_CHANNELS = 16 };

typedef struct {
    rc_tensor tensor;
    int64_t token, head;
} origin;

/* A row within rounding of 0 would match many. */
static bool holds(const rc_sample *s, const rc_sampled_row *row, origin from) {
    static const double zeros[RC_MAX_HEAD_DIM];
    const rc_evidence *e = s->evidence;
    if (!rc_truth_is_exact(e->truth, from.tensor, from.token))
        return false;
    const double *truth = rc_tensor_at(e->c, &e->truth->exact, from.tensor, from.token, from.head);
    double bound = rc_truth_bound(e->c, e->truth, from.tensor, from.token, from.head);
    return fabs(truth[0] - row->got[0]) <= bound &&
           rc_judge_distance(e, from.tensor, row->got, truth) <= bound &&
           rc_judge_distance(e, from.tensor, truth, zeros) > 4 * bound &&
           row->place.error > 4 * bound;
}

static bool find_origin(const rc_sample *s, const rc_sampled_row *row, origin *from) {
    const rc_case *c = s->evidence->c;
    const origin own = {s->tensor, row->place.token, row->place.head};
    *from = (origin){s->tensor == RC_DK ? RC_DV : RC_DK, own.token, own.head};
    if (rc_tensor_is_per_key(s->tensor) && c->head_dim == rc_case_v_head_dim(c) &&
        holds(s, row, *from))
        return true;
    for (*from = (origin){own.tensor, own.token, 0}; from->head < rc_tensor_heads(c, own.tensor);
         from->head++)
        if (holds(s, row, *from))
            return true;
    int64_t tokens = rc_tensor_rows(&s->evidence->truth->exact, own.tensor);
    for (*from = (origin){own.tensor, 0, own.head}; from->token < tokens; from->token++)
        if (holds(s, row, *from))
            return true;
    return false;
}

void rc_misplaced_say(const rc_sample *s, rc_message_text *message) {
    const rc_case *c = s->evidence->c;
    if (rc_tensor_channels(c, s->tensor) < FEWEST_CHANNELS || rc_sample_wrong_rows(s) < FEWEST_ROWS)
        return;
    origin from = {0};
    const rc_place *place = NULL;
    for (int i = s->count - 1; i >= 0; i--) { /* the worst row is the example */
        const rc_sampled_row *row = &s->rows[i];
        if (!rc_place_is_wrong(&row->place))
            continue;
        if (!find_origin(s, row, &from))
            return;
        place = &row->place;
    }
    if (!place)
        return;
    rc_say(message, "each wrong row examined is a true row from another place: ");
    if (from.tensor != s->tensor)
        rc_say(message, "%s holds %s", rc_tensor_table[s->tensor].name,
               rc_tensor_table[from.tensor].name);
    else if (from.token != place->token)
        rc_say(message, "token %" PRId64 " holds that of token %" PRId64, place->token, from.token);
    else
        rc_say(message, "head %" PRId64 " holds that of head %" PRId64,
               rc_head_number(c, s->tensor, place->head), rc_head_number(c, s->tensor, from.head));
}
