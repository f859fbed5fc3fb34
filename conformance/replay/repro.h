/* Replays a field report: runs its faulty logic, shows the symptom, and then the right path. */
#ifndef RC_REPLAY_REPRO_H
#define RC_REPLAY_REPRO_H

#include "conformance/replay/field_report.h"

#include <stdio.h>

/* RC_INVALID unless the report's kind is known, and can be planted in each of its cases. */
rc_status rc_repro_check(const rc_field_report *report, rc_error *err);

/* Writes the account of a report that passes that check to `account`, as it goes. It is reproduced
 * if every symptom showed, and every right path passed. */
rc_status rc_repro_run(const rc_field_report *report, FILE *account, bool *reproduced,
                       rc_error *err);

#endif
