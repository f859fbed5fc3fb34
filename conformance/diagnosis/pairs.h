/* Names the wrong pairs behind a probe's failure, and what they have in common. */
#ifndef RC_DIAGNOSIS_PAIRS_H
#define RC_DIAGNOSIS_PAIRS_H

#include "conformance/diagnosis/sample.h"
#include "conformance/diagnosis/words.h"

/* Says nothing if no row can be read. */
void rc_pairs_describe(const rc_sample *sample, rc_words *words);

#endif
