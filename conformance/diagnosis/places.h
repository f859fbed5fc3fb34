/* What is known of a failure that has no cause: where its errors lie, and what the runs that pass
 * clear. These are facts, and name no fault. */
#ifndef RC_DIAGNOSIS_PLACES_H
#define RC_DIAGNOSIS_PLACES_H

#include "conformance/diagnosis/message.h"
#include "conformance/diagnosis/sample.h"

/* Start from `rc_places places = {0}`. The texts are from the first run that fails, or from a
 * later one with random inputs and far more wrong rows. */
typedef struct {
    int runs;
    bool unranked;     /* the rows are tokens */
    int64_t rank;      /* of all wrong rows, or RC_ALL */
    int64_t rank_rows; /* the most that such a rank has */
    int64_t wrong_rows;
    rc_band rows; /* that cover the wrong ones of every rank */
    rc_message_text misplaced, sources, channels, factors, scores;
    int64_t examined_rows; /* the wrong ones of the run that those texts are from */
    bool given, sampled;   /* the inputs are a user's; random ones checked only some rows */
    bool of_values;        /* a row is wrong that has one key, and so no weights to get wrong */
    bool designed; /* the first run to fail has its rows' scores by design, and not at random */
    bool scaled;   /* on normal inputs, the wrong rows are multiples of the true ones, and not 0 */
    bool gross;    /* on normal or given inputs, many rows are wrong, and some by far */
    bool even;     /* on normal or given inputs, the errors are small, and alike in most rows */
} rc_places;

void rc_places_add(rc_places *places, const rc_sample *sample, const rc_figures *figures);

/* Whether each wrong row is the true one times a factor of its own. */
bool rc_sample_is_scaled(const rc_sample *sample, double *least, double *most);

/* `passed` and `failed` are the kinds of run, for this tensor. The figures are of all runs. */
void rc_places_say(const rc_places *places, rc_tensor tensor, unsigned passed, unsigned failed,
                   const rc_figures figures[RC_TENSORS], rc_message_text *message);

/* Only which rows, if they are few. */
void rc_places_say_rows(const rc_places *places, rc_tensor tensor, rc_message_text *message);

#endif
