/* The steps from a case to simpler ones. */
#ifndef RC_FUZZ_SIMPLER_H
#define RC_FUZZ_SIMPLER_H

#include "reference/problem/case.h"

#include <jansson.h>

/* A new array of objects, the boldest first. Each holds the keys to replace, with null for the
 * default, and may make the case invalid. Each drops a key or lowers a number, so no chain of them
 * is endless. */
json_t *rc_simpler_steps(const rc_case *c);

#endif
