/* A user's own tensors, as reference and compare take them. */
#ifndef RC_CLI_TENSOR_FILES_H
#define RC_CLI_TENSOR_FILES_H

#include "conformance/formats/user/tensors.h"
#include "tools/cli/options.h"

#define CLI_TENSOR_FILES_HELP                                                                      \
    "  --axes ORDER       of four axes: bshd, bhsd or sbhd (batch, sequence, heads, dim)\n"        \
    "  --names ROLE=NAME  read tensors under other names, as in q=query,dq=grad_q\n"               \
    "  --ignore NAME,...  leave these tensors unread on purpose\n"

/* Reads --in and any --got into the options' pool. The notes are printed after a failure too, which
 * they may explain. */
rc_status cli_read_tensors(cli_options *options, FILE *notes, rc_user_tensors *user, rc_error *err);

#endif
