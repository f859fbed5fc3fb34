#include "conformance/diagnosis/headline.h"

#include <inttypes.h>
#include <math.h>

static void say_values(rc_message_text *message, const rc_place *p) {
    rc_say(message, ", on %s inputs", rc_kind_names[p->kind]);
    rc_say_line(message, "");
    rc_say(message, "got %.6g, expected %.6g; the row's error is %.3g, allowed %.3g", p->got,
           p->expected, p->error, p->bound);
}

/* Results that came unsharded, with no word on their layout. */
static bool has_no_ranks(const rc_case *c, rc_kind kind) {
    return kind == RC_GIVEN && c->ranks == 1;
}

static void say_place(rc_message_text *message, const rc_case *c, rc_tensor tensor,
                      const rc_place *p) {
    const rc_case side = rc_tensor_is_per_key(tensor) ? rc_case_of_keys(c) : *c;
    rc_say_line(message, p->token == RC_PADDING ? "first" : "worst");
    if (p->token == RC_PADDING)
        rc_say(message, "padding (");
    else
        rc_say(message, "token %" PRId64 " (sequence %" PRId64, p->token,
               rc_case_sequence_of(&side, p->token));
    if (!has_no_ranks(c, p->kind))
        rc_say(message, "%srank %" PRId64 ", row %" PRId64, p->token == RC_PADDING ? "" : "; ",
               p->rank, p->row);
    rc_say(message, "), head %" PRId64 ", dim %" PRId64, rc_head_number(c, tensor, p->head),
           p->channel);
    say_values(message, p);
}

/* "rank 2", "ranks 0..3, 7" or "all ranks". The marks are `count` of `all`, from `offset` on. */
static void say_set(rc_message_text *message, const char *noun, const bool *marked, int64_t count,
                    int64_t offset, int64_t all) {
    enum { MOST_RUNS = 6 };
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++)
        total += marked[i];
    if (total == all && all > 1) {
        rc_say(message, "all %ss", noun);
        return;
    }
    rc_say(message, "%s%s", noun, total > 1 ? "s" : "");
    for (int64_t i = 0, runs = 0; i < count && runs <= MOST_RUNS; i++) {
        if (!marked[i])
            continue;
        int64_t first = i;
        while (i + 1 < count && marked[i + 1])
            i++;
        rc_say(message, runs > 0 ? ", " : " ");
        if (runs++ == MOST_RUNS)
            rc_say(message, "and more");
        else if (i > first)
            rc_say(message, "%" PRId64 "..%" PRId64, first + offset, i + offset);
        else
            rc_say(message, "%" PRId64, first + offset);
    }
}

static void say_scope(rc_message_text *message, const rc_sample *s) {
    const rc_case *c = s->evidence->c;
    if (!has_no_ranks(c, s->evidence->truth->kind)) {
        rc_say(message, " on ");
        say_set(message, "rank", s->scope.ranks, c->ranks, 0, c->ranks);
        rc_say(message, ",");
    }
    rc_say(message, " in ");
    say_set(message, "head", s->scope.heads, rc_tensor_heads(c, s->tensor),
            rc_head_number(c, s->tensor, 0), rc_tensor_heads(s->evidence->whole_case, s->tensor));
}

void rc_headline_say(rc_message_text *message, const rc_sample *s, const rc_figures *f) {
    const rc_case *c = s->evidence->c;
    const rc_aggregate *m = &f->aggregate;
    bool by_rows = !rc_fails_by_means(f),
         off = !(m->rms <= m->rms_bound && fabs(m->bias) <= m->bias_bound);
    rc_say(message, "%s ", rc_tensor_table[s->tensor].name);
    if (by_rows)
        rc_say(message,
               "is wrong in %" PRId64 " of %" PRId64
               " rows (tokens x heads), within tokens %" PRId64 "..%" PRId64 ",",
               f->wrong_rows, f->rows, f->first_wrong_token, f->last_wrong_token);
    else
        rc_say(message, off ? "is off as a whole" : "has lost precision");
    if (by_rows || m->rank != RC_ALL || m->head != RC_ALL)
        say_scope(message, s);
    if (!by_rows && m->tile.hi > 0)
        rc_say(message, ", in rows %" PRId64 "..%" PRId64, m->tile.lo, m->tile.hi - 1);
    if (by_rows && s->evidence->truth->sampled && !rc_tensor_is_per_key(s->tensor))
        rc_say(message, "; only a sample of the rows was checked");
    if (!by_rows && off)
        rc_say(message, ": RMS error %.2f (allowed %.2f), bias %.2f (allowed %.2f)", m->rms,
               m->rms_bound, m->bias, m->bias_bound);
    if (rc_sample_covers(s, &f->worst))
        say_place(message, c, s->tensor, &f->worst);
    if (s->evidence->truth->held_back[s->tensor] > 0) {
        rc_say_line(message, "");
        rc_say(message, "that is %.2f of the usual bound, since the other rows need far less",
               1 - s->evidence->truth->held_back[s->tensor]);
    }
    if (c->earlier_heads + c->later_heads > 0) {
        rc_say_line(message, "");
        rc_say(
            message,
            "a case this large is judged a few heads at a time, and these are the first to fail");
    }
}

static void say_dsinks(rc_message_text *message, const rc_evidence *e, const rc_figures *f) {
    rc_say(message, "dsinks, summed over the ranks, is wrong in %" PRId64 " of %" PRId64 " heads",
           f->wrong_rows, f->rows);
    rc_say_line(message, "worst");
    rc_say(message, "head %" PRId64, rc_head_number(e->c, RC_DSINKS, f->worst.head));
    say_values(message, &f->worst);
}

bool rc_headline_plain(rc_message_text *message, const rc_evidence *e, rc_tensor tensor,
                       const rc_figures *f) {
    const char *name = rc_tensor_table[tensor].name;
    if (tensor == RC_DSINKS) {
        say_dsinks(message, e, f);
        return true;
    }
    for (int64_t rank = 0; tensor != RC_LSE && rank < e->layout->ranks; rank++) {
        int64_t rows = rc_tensor_shard(e->layout, tensor, rank)->rows;
        int64_t given =
            e->results[rank].data[tensor] ? rc_tensor_rows(&e->results[rank], tensor) : 0;
        if (rows > 0 && given != rows) {
            rc_say(message,
                   "%s has the wrong shape: rank %" PRId64 " gave %" PRId64
                   " rows, and holds %" PRId64,
                   name, rank, given, rows);
            return true;
        }
    }
    int64_t rows = rc_tensor_rows(&e->truth->exact, tensor) * rc_tensor_heads(e->c, tensor);
    if (tensor != RC_LSE && f->rows != rows) {
        rc_say(message, "%s has %" PRId64 " rows (tokens x heads), not %" PRId64, name, f->rows,
               rows);
        return true;
    }
    if (f->wrong_rows > 0 || f->dirty_rows == 0)
        return false;
    rc_say(message, "%s is not 0 in %" PRId64 " padding rows", name, f->dirty_rows);
    say_place(message, e->c, tensor, &f->first_dirty);
    return true;
}
