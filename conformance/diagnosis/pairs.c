#include "conformance/diagnosis/pairs.h"

#include "conformance/diagnosis/decode.h"

#include <inttypes.h>

enum { MOST_EXAMPLES = 3, FEWEST_FOR_A_PATTERN = 4 };

static rc_finding finding_of(const rc_sample *s, const rc_place *place,
                             const rc_wrong_pairs *pairs) {
    int64_t ranks = s->evidence->c->ranks;
    rc_pair_side own = {place->token, place->token, 1, place->rank};
    rc_pair_side other = {pairs->first, pairs->last, pairs->count, pairs->rank};
    bool by_key = s->tensor >= RC_DK;
    rc_finding f = {pairs->fault,
                    by_key ? other : own,
                    by_key ? own : other,
                    rc_head_number(s->evidence->c, RC_Q, pairs->query_head),
                    -1,
                    pairs->rivals};
    if (pairs->rank != RC_SEVERAL_RANKS && pairs->fault != RC_SEES_PADDING)
        f.step = (f.queries.rank - f.keys.rank + ranks) % ranks;
    return f;
}

/* Leaves the bracket open. */
static void say_side(rc_message_text *message, const char *noun, rc_pair_side s) {
    if (s.count == 1)
        rc_say(message, "%s %" PRId64 " (", noun, s.first);
    else
        rc_say(message, "%ss %" PRId64 "..%" PRId64 " (", noun, s.first, s.last);
    if (s.count <= s.last - s.first)
        rc_say(message, "the %" PRId64 " on ", s.count);
    if (s.rank == RC_SEVERAL_RANKS)
        rc_say(message, "several ranks");
    else
        rc_say(message, "rank %" PRId64, s.rank);
}

static const char *verb(rc_pair_fault fault, bool plural) {
    static const char *const verbs[][2] = {[RC_MISSED] = {"misses", "miss"},
                                           [RC_EXTRA] = {"wrongly sees", "wrongly see"},
                                           [RC_DOUBLED] = {"counts twice", "count twice"},
                                           [RC_SEES_PADDING] = {"wrongly sees", "wrongly see"}};
    return verbs[fault][plural];
}

static void say_finding(rc_message_text *message, const rc_finding *f) {
    say_side(message, "token", f->queries);
    rc_say(message, ") %s ", verb(f->fault, f->queries.count > 1));
    if (f->fault == RC_SEES_PADDING) {
        rc_say(message, "%" PRId64 " padding row%s", f->keys.count, f->keys.count > 1 ? "s" : "");
    } else {
        say_side(message, "key", f->keys);
        if (f->step >= 0)
            rc_say(message, ", ring step %" PRId64, f->step);
        rc_say(message, ")");
    }
    rc_say(message, " in head %" PRId64, f->head);
}

/* Only the row's own token is known, and several readings may give it another fault. */
static void say_doubt(rc_message_text *message, const rc_finding *f, bool by_key) {
    say_side(message, by_key ? "key" : "token", by_key ? f->keys : f->queries);
    rc_say(message, by_key ? ") is missed or wrongly seen by " : ") misses or wrongly sees ");
    int64_t count = f->queries.count * f->keys.count;
    rc_say(message,
           "%" PRId64 " %s%s in head %" PRId64 "; the probe cannot tell %d candidates apart", count,
           by_key ? "token" : "key", count > 1 ? "s" : "", f->head, f->rivals + 1);
}

static bool crosses_sequences(const rc_case *c, const rc_finding *f) {
    const rc_case keys = rc_case_of_keys(c);
    return rc_case_sequence_of(c, f->queries.last) < rc_case_sequence_of(&keys, f->keys.first) ||
           rc_case_sequence_of(&keys, f->keys.last) < rc_case_sequence_of(c, f->queries.first);
}

/* What holds for every finding. */
typedef struct {
    bool fault, single, offset, keys, queries, step, key_rank, crossing, future;
} common;

static common common_to(const rc_case *c, const rc_finding *all, int count) {
    common is = {true,
                 true,
                 !c->kv_lengths,
                 true,
                 true,
                 all->step >= 0,
                 all->keys.rank >= 0,
                 true,
                 c->causal && !c->kv_lengths};
    for (const rc_finding *f = all; f < all + count; f++) {
        is.fault &= f->fault == all->fault;
        is.single &= f->queries.count * f->keys.count == 1;
        is.offset &= f->keys.first - f->queries.first == all->keys.first - all->queries.first;
        is.keys &= f->keys.first == all->keys.first && f->keys.last == all->keys.last;
        is.queries &=
            f->queries.first == all->queries.first && f->queries.last == all->queries.last;
        is.step &= f->step == all->step;
        is.key_rank &= f->keys.rank == all->keys.rank;
        is.crossing &= crosses_sequences(c, f);
        is.future &= f->keys.first > f->queries.last;
    }
    return is;
}

static void say_pattern(rc_message_text *message, const rc_case *c, const rc_finding *all,
                        int count, int wrong) {
    common is = common_to(c, all, count);
    int64_t offset = all->keys.first - all->queries.first;
    rc_say_line(message, "pattern");
    rc_say(message, "in %d of %d wrong rows examined, tokens %s ", count, wrong,
           is.fault ? verb(all->fault, true) : "miss or wrongly see");
    if (is.fault && all->fault == RC_SEES_PADDING) {
        rc_say(message, "padding");
        return;
    }
    if (is.keys)
        rc_say(message, all->keys.count == 1 ? "the same key" : "the same keys");
    else if (is.single && is.offset && offset == 0)
        rc_say(message, "their own key");
    else if (is.single && is.offset)
        rc_say(message, "the key %" PRId64 " %s them", rc_max(offset, -offset),
               offset < 0 ? "before" : "after");
    else
        rc_say(message, is.single ? "one key each" : "keys");
    if (is.crossing)
        rc_say(message, " of another sequence");
    else if (is.future)
        rc_say(message, " in their future");
    /* The rows that can be read may be just those whose wrong keys are on one rank. */
    bool is_placed = c->ranks > 1 && 2 * count > wrong;
    if (is.key_rank && is_placed)
        rc_say(message, ", all on rank %" PRId64, all->keys.rank);
    if (is.step && is_placed)
        rc_say(message, ", all at ring step %" PRId64, all->step);
    if (is.queries)
        rc_say(message, "; always the same %s", all->queries.count == 1 ? "token" : "tokens");
}

rc_pairs_found rc_pairs_describe(const rc_sample *sample, rc_message_text *message,
                                 rc_findings *found) {
    rc_pool pool = {0};
    const rc_wrong_pairs *pairs = rc_decode(sample, &pool);
    rc_finding *sure = found->each, doubtful = {RC_UNREAD};
    int count = 0, read = 0, wrong = 0;
    bool doubled = false;
    for (int i = 0; pairs && i < sample->count; i++) {
        wrong += rc_place_is_wrong(&sample->rows[i].place);
        rc_finding f = finding_of(sample, &sample->rows[i].place, &pairs[i]);
        read += f.fault != RC_UNREAD;
        doubled |= f.fault == RC_DOUBLED;
        if (f.fault != RC_UNREAD && f.rivals == 0)
            sure[count++] = f;
        else if (doubtful.fault == RC_UNREAD)
            doubtful = f;
    }
    rc_pool_free(&pool);
    found->count = count;
    if (count == 0 && doubtful.fault != RC_UNREAD) {
        rc_say_line(message, "pairs");
        say_doubt(message, &doubtful, sample->tensor >= RC_DK);
    }
    int shown = (int)rc_min(count, MOST_EXAMPLES);
    for (int i = 0; i < shown; i++) {
        rc_say_line(message, i == 0 ? "pairs" : "");
        say_finding(message, &sure[i * count / shown]);
    }
    if (count >= FEWEST_FOR_A_PATTERN)
        say_pattern(message, sample->evidence->c, sure, count, wrong);
    return (rc_pairs_found){2 * read > wrong, doubled};
}
