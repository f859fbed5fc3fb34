#include "tools/cli/tensor_files.h"

#include "tools/cli/terminal.h"

rc_status cli_read_tensors(cli_options *options, FILE *notes, rc_user_tensors *user,
                           rc_error *err) {
    const rc_user_request request = {.in = options->in,
                                     .got = options->got,
                                     .axes = options->axes,
                                     .names = options->names,
                                     .ignore = options->ignore,
                                     .forward_only = options->forward_only,
                                     .keys = options->selection.overrides};
    rc_status status = rc_user_tensors_read(&request, &options->pool, user, err);
    for (const rc_note *note = user->notes.first; note; note = note->next) {
        fputs("note: ", notes);
        cli_print_name(notes, note->text);
        fputc('\n', notes);
    }
    fflush(notes);
    return status;
}
