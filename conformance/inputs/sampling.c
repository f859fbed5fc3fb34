#include "conformance/inputs/sampling.h"

#include "conformance/inputs/draw.h"

#include <math.h>

/* In pairs times channels, over all heads. On two cores the reference does 1e10 a second. A pair's
 * exp and bookkeeping cost about as much as 16 channels. */
static const double most_exact_work = 1.2e11, sampled_work = 2e9, work_of_a_pair = 16;

enum { FEWEST_ROWS = 192, MOST_EDGES = 192, ROWS_OF_A_SEQUENCE = 16 };

static double work_of(const rc_case *c, const rc_mask *mask) {
    return mask->paneled_pairs *
           ((double)(c->head_dim + rc_case_v_head_dim(c)) / 2 + work_of_a_pair);
}

bool rc_sampling_applies(const rc_case *c, const rc_mask *mask) {
    return work_of(c, mask) > most_exact_work &&
           rc_case_tokens(c) > (int64_t)8 * (FEWEST_ROWS + MOST_EDGES);
}

/* The first or last of a rank's rows, or one beside padding or a jump. Striped rows all jump. */
static bool is_edge(const rc_case *c, const rc_shard *s, int64_t row) {
    if (row == 0 || row + 1 == s->rows || s->token[row - 1] == RC_PADDING ||
        s->token[row + 1] == RC_PADDING)
        return true;
    return c->layout < RC_STRIPED && s->token[row + 1] - s->token[row - 1] != 2;
}

static void choose_by_chance(const rc_case *c, int64_t token, double chance, bool *chosen) {
    chosen[token] |=
        (double)(rc_draw(c, RC_STREAM_SAMPLE, token, 0, 0).v[0] >> 11) * 0x1p-53 < chance;
}

/* Code may treat sequences by their length or place, and a short one's rows cost little. */
static void choose_in_each_sequence(const rc_case *c, bool *chosen) {
    for (int64_t s = 0, token = 0; s < c->sequences; s++)
        for (int64_t left = c->lengths[s]; left > 0; left--)
            choose_by_chance(c, token++, left == 1 ? 1 : ROWS_OF_A_SEQUENCE / (double)c->lengths[s],
                             chosen);
}

bool *rc_sampling_choose(const rc_problem *problem, rc_pool *pool) {
    const rc_case *c = &problem->c;
    const rc_layout *layout = &problem->layout;
    int64_t tokens = rc_case_tokens(c), edges = 0;
    bool *chosen = rc_pool_zeros(pool, tokens, sizeof *chosen);
    double chance = fmax(FEWEST_ROWS / (double)tokens, sampled_work / work_of(c, &problem->mask));
    for (int pass = 0; chosen && pass < 2; pass++)
        for (const rc_shard *s = layout->shards; s < layout->shards + layout->ranks; s++)
            for (int64_t row = 0; row < s->rows; row++) {
                bool edge = s->token[row] != RC_PADDING && is_edge(c, s, row);
                if (pass == 0)
                    edges += edge;
                else if (s->token[row] != RC_PADDING)
                    choose_by_chance(c, s->token[row],
                                     edge ? fmax(chance, MOST_EDGES / (double)edges) : chance,
                                     chosen);
            }
    if (chosen)
        choose_in_each_sequence(c, chosen);
    return chosen;
}
