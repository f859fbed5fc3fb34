#include "conformance/io/text.h"
#include "conformance/protocol/serve.h"
#include "reference/base/integer.h"
#include "tools/cli/backends.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"

#include <inttypes.h>
#include <stdlib.h>

/* The innermost first, since srun may start torchrun or mpirun. A batch script has SLURM_PROCID
 * too, but only srun sets SLURM_STEP_NUM_TASKS. */
static const struct {
    const char *rank, *size;
} launchers[] = {{"RANK", "WORLD_SIZE"},
                 {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                 {"PMI_RANK", "PMI_SIZE"},
                 {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};

static bool read_number(const char *text, int64_t *number) {
    return rc_text_take_integer(&text, number) && !*text && *number >= 0 && *number <= RC_MAX_RANKS;
}

static rc_status find_place(rc_server *server, rc_error *err) {
    for (int i = 0; i < RC_COUNT(launchers); i++) {
        const char *rank_text = getenv(launchers[i].rank), *size_text = getenv(launchers[i].size);
        int64_t rank, size;
        if (!rank_text || !size_text)
            continue;
        if (!read_number(rank_text, &rank) || !read_number(size_text, &size) || rank >= size)
            return RC_FAIL(err, RC_INVALID, "%s=%.20s and %s=%.20s do not name a rank",
                           launchers[i].rank, rank_text, launchers[i].size, size_text);
        server->rank = (int32_t)rank;
        server->processes = (int32_t)size;
        break;
    }
    return RC_OK;
}

static rc_status runner(cli_options *options, cli_outcome *outcome, rc_error *err) {
    rc_server server = {.processes = 1};
    RC_TRY(find_place(&server, err));
    RC_TRY(cli_backend_choose(options->backend, options->kernel, "", &server.backend, err));
    if (server.processes > 1 && cli_backend_is_gpu(server.backend)) {
        if (server.backend != &rc_backend_cuda)
            return RC_FAIL(
                err, RC_INVALID,
                "under a launcher each GPU runs its fastest kernels; leave out --kernel");
        server.rendezvous = &rc_rendezvous_cuda;
    } else if (server.rank > 0) {
        printf("rank %d: this backend runs all ranks in one process, which is rank 0\n",
               server.rank);
        return RC_OK;
    }
    rc_served served;
    rc_status status = rc_serve(&server, options->folder, &served, err);
    outcome->failed = status == RC_FAILED;
    if (!outcome->failed)
        RC_TRY(status);
    printf("%" PRId64 " runs answered, %" PRId64 " refused\n", served.answered, served.refused);
    if (outcome->failed) {
        fputs("error: ", stdout);
        cli_print_text(stdout, err->message);
        putchar('\n');
    }
    return RC_OK;
}

const cli_command cli_runner = {
    .name = "runner",
    .summary = "Be a runner for verify or emit, with ringcheck's own ring.",
    .usage = "DIR [FLAGS]",
    .help =
        "One process writes every rank's results. Under torchrun, mpirun or srun, the cuda "
        "backend\n"
        "is one NCCL rank per process; with any other, rank 0 does all the work.\n\n"
        "  --backend NAME     auto, cpu, cuda or cuda-model; auto is cuda with a GPU, else cpu\n"
        "  --kernel FAMILY    one family of GPU kernels\n",
    .example = "runs/ranks-4 --backend cpu",
    .takes = TAKES_FOLDER | TAKES_BACKEND | TAKES_KERNEL,
    .run = runner,
};
