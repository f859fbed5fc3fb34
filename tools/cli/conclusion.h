/* The end of a command that judges: its closing lines, and whether it failed. */
#ifndef RC_CLI_CONCLUSION_H
#define RC_CLI_CONCLUSION_H

#include "tools/cli/results.h"

/* Applies --expect and --min-judged, and sets the outcome. */
void cli_conclude(const cli_results *results, double seconds);

#endif
