#include "conformance/judge/evenness.h"

#include <math.h>
#include <stdlib.h>

enum { PARTS = 16, FEWEST_PARTS = 5, FEWEST_ROWS_OF_A_PART = 16 };

/* On layers of two language models, with five right kernels, the worst row that used a quarter of
 * its bound was at most 3.4 times the worst of a typical part. */
static const double most_unevenness = 5, least_share = 0.25;

static int ascending(const void *left, const void *right) {
    return *(const int32_t *)left - *(const int32_t *)right;
}

double rc_evenness_share(const rc_case *c, rc_tensor tensor, const rc_figures *figures) {
    const rc_bins tokens = rc_error_map_tokens(c, tensor);
    int32_t worst[PARTS] = {0};
    for (int64_t bin = 0; bin < tokens.bins; bin++)
        for (int head = 0; head < RC_MAP_HEADS; head++) {
            int32_t *part = &worst[bin * PARTS / tokens.bins];
            *part = (int32_t)rc_max(*part, figures->map.percent[head][bin]);
        }
    qsort(worst, PARTS, sizeof *worst, ascending);
    /* Parts that are exact, as where dout is 0, say nothing of rounding. */
    int exact = 0;
    while (exact < PARTS && worst[exact] <= 1)
        exact++;
    if (PARTS - exact < FEWEST_PARTS || figures->rows < (int64_t)PARTS * FEWEST_ROWS_OF_A_PART)
        return 1;
    int32_t typical = worst[(exact + PARTS) / 2];
    return fmin(fmax(most_unevenness * typical / 100, least_share), 1);
}
