#include "conformance/repro/repro.h"

#include "conformance/fixtures.h"
#include "conformance/repro/replay.h"
#include "conformance/suite.h"
#include "reference/integer.h"

#include <inttypes.h>
#include <string.h>

enum { LINE_WIDTH = 96 };

static const struct {
    const char *name;
    rc_status (*show_symptoms)(rc_replay *replay, rc_error *err);
} kinds[] = {
    {"halved-zigzag-shards", rc_replay_zigzag},
    {"packed-lse-read-as-padded", rc_replay_lse},
    {"even-split", rc_replay_split},
    {"s2-mask-rows-out-of-order", rc_replay_s2},
};

static const rc_fixture_file *report_at(int index) {
    const rc_fixture_file *file = rc_fixture_files;
    while (file->name && (strcmp(file->folder, "reports") != 0 || index-- > 0))
        file++;
    return file;
}

const char *rc_repro_name(int index) {
    return report_at(index)->name;
}

static void say_paragraph(rc_replay *replay, const char *text) {
    while (*text) {
        const char *space = strlen(text) > LINE_WIDTH ? memrchr(text, ' ', LINE_WIDTH) : NULL;
        int length = space ? (int)(space - text) : (int)strlen(text);
        rc_replay_say(replay, "%.*s", length, text);
        text += length + (space != NULL);
    }
}

static rc_status show_right_path(rc_replay *replay, const char *fixture, rc_error *err) {
    rc_case c;
    rc_layout layout;
    RC_TRY(rc_suite_fixture(fixture, replay->pool, &c, err));
    RC_TRY(rc_layout_make(&c, replay->pool, &layout, err));
    rc_replay_say(replay, "%s: %" PRId64 " tokens ", fixture, rc_case_tokens(&c));
    if (c.uneven == RC_PAD)
        fprintf(replay->story, "padded to %" PRId64 ", in shards of ", rc_case_rows(&c));
    else
        fprintf(replay->story, "by %s, in shards of ", c.uneven == RC_SPLIT ? "split" : "chunk");
    rc_replay_rows(replay, &layout);
    rc_replay_judge(replay, &c, NULL, NULL, RC_VERDICT_PASS);
    return RC_OK;
}

static rc_status tell(rc_replay *replay, const char *name, json_t *report, rc_error *err) {
    const char *title, *source, *kind, *cause;
    json_t *right;
    json_error_t problem;
    if (json_unpack_ex(report, &problem, JSON_STRICT, "{ss ss ss ss so}", "title", &title, "source",
                       &source, "kind", &kind, "cause", &cause, "right", &right) != 0)
        return RC_FAIL(err, RC_INVALID, "report %s: %s", name, problem.text);
    int k = 0;
    while (k < RC_COUNT(kinds) && strcmp(kinds[k].name, kind) != 0)
        k++;
    if (k == RC_COUNT(kinds) || json_array_size(right) == 0)
        return RC_FAIL(err, RC_INVALID, "report %s needs a known kind and a right fixture", name);
    rc_case c;
    RC_TRY(rc_suite_fixture(name, replay->pool, &c, err));
    RC_TRY(rc_plan_make(&c, replay->pool, &replay->plan, err));

    fprintf(replay->story, "%s: %s\n%s\n\nSymptom", name, title, source);
    RC_TRY(kinds[k].show_symptoms(replay, err));
    fputs("\n\nCause", replay->story);
    say_paragraph(replay, cause);
    fputs("\n\nRight", replay->story);
    for (size_t i = 0; i < json_array_size(right); i++)
        RC_TRY(show_right_path(replay, json_string_value(json_array_get(right, i)), err));
    fputs("\n", replay->story);
    return RC_OK;
}

rc_status rc_repro_run(const char *name, FILE *story, rc_pool *pool, rc_repro_outcome *outcome,
                       rc_error *err) {
    int index = 0;
    while (strcmp(rc_repro_name(index), name) != 0)
        index++;
    json_t *report = json_loads(report_at(index)->text, JSON_REJECT_DUPLICATES, NULL);
    rc_replay replay = {.story = story, .pool = pool};
    rc_status status = tell(&replay, name, report, err);
    *outcome = (rc_repro_outcome){replay.plan.c, replay.surprises == 0};
    rc_trials_free(&replay.trials);
    json_decref(report);
    return status;
}
