/* Prints what emit, check and verify report as they go. */
#ifndef RC_CLI_PROGRESS_H
#define RC_CLI_PROGRESS_H

#include "conformance/protocol/manifest.h"
#include "conformance/protocol/observer.h"
#include "tools/cli/results.h"

typedef struct {
    cli_results results;
    const rc_manifest *manifest;
} cli_progress;

/* The cases and rules that the options choose. Says which cases came out equal. */
rc_status cli_select_for_runner(cli_options *options, rc_manifest *manifest, rc_error *err);

/* Borrows the narrator. */
rc_observer cli_progress_observer(cli_progress *progress);

#endif
