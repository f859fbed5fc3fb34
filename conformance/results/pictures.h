/* What tools/plot draws, as JSON of a bounded size. docs/pictures.md lists the fields. */
#ifndef RC_RESULTS_PICTURES_H
#define RC_RESULTS_PICTURES_H

#include "conformance/judge/judge.h"
#include "reference/engine/plan.h"

#include <jansson.h>

/* A new object: the whole mask and who holds its tokens. The plan needs no routes. Takes time in
 * rows. NULL if memory runs out. */
json_t *rc_mask_picture(const rc_plan *plan);

/* A new object: a judged result's errors and wrong pairs, on its case's mask. NULL if nothing was
 * judged, or memory runs out. */
json_t *rc_result_pictures(const rc_case *c, const rc_result *result);

#endif
