/* Judges a case from the files that a runner left. */
#ifndef RC_PROTOCOL_ANSWERS_H
#define RC_PROTOCOL_ANSWERS_H

#include "conformance/protocol/survey.h"
#include "conformance/suite/trial.h"

typedef struct {
    const rc_manifest *manifest;
    const char *folder;
    const rc_entry *entry;
    rc_survey survey;
    rc_verdict if_unfinished;
    const char *why_unfinished; /* starts the message: "the runner exited with status 1" */
    bool reached; /* the runner is known to have got to this case, even if it wrote nothing */
} rc_answers;

/* The trials' rules may ask for fewer runs than the manifest's, but not for more. */
void rc_answers_judge(const rc_answers *answers, rc_trials *trials, rc_result *result);

#endif
