#include "conformance/protocol/rendezvous.h"

#include "conformance/io/input.h"
#include "conformance/io/output.h"
#include "conformance/io/paths.h"
#include "reference/problem/case.h"

#include <omp.h>
#include <sys/random.h>
#include <unistd.h>

/* NFS may hide a new file from other machines for a minute, in each direction. */
enum { DEADLINE_SECONDS = 180, PAUSE_MICROSECONDS = 5000 };

/* A rank asks with a random number, and takes only an answer that repeats it. It then removes both
 * files, which tells rank 0 that it has the id. */
typedef struct {
    uint64_t number; /* never 0 */
    rc_ring_id id;
} id_file;

static rc_path question_of(const char *folder, int32_t rank) {
    return rc_path_of("%s/ring-question.%d", folder, rank);
}

static rc_path answer_to(const char *folder, int32_t rank) {
    return rc_path_of("%s/ring-answer.%d", folder, rank);
}

static void write_letter(FILE *stream, const void *content) {
    fwrite(content, sizeof(id_file), 1, stream);
}

/* Its number is 0 if there is none. */
static id_file read_letter(const char *path) {
    id_file l;
    FILE *stream = rc_input_open(path);
    bool whole = stream && fread(&l, sizeof l, 1, stream) == 1;
    if (stream)
        fclose(stream);
    return whole ? l : (id_file){0};
}

static rc_status pause_until(double deadline, int32_t awaited, const char *folder, rc_error *err) {
    usleep(PAUSE_MICROSECONDS);
    if (omp_get_wtime() < deadline)
        return RC_OK;
    return RC_FAIL(err, RC_TIMEOUT,
                   "rank %d did not come in %d s; all ranks must see the folder %s", awaited,
                   DEADLINE_SECONDS, folder);
}

static rc_status ask(const char *folder, int32_t rank, double deadline, rc_ring_id *id,
                     rc_error *err) {
    const rc_path question = question_of(folder, rank), answer = answer_to(folder, rank);
    id_file asked = {0}, answered;
    if (getentropy(&asked.number, sizeof asked.number) != 0)
        return rc_path_failure("draw a number for", question.text, err);
    asked.number |= 1;
    RC_TRY(rc_output_write(question.text, write_letter, &asked, err));
    while ((answered = read_letter(answer.text)).number != asked.number)
        RC_TRY(pause_until(deadline, 0, folder, err));
    *id = answered.id;
    unlink(answer.text);
    unlink(question.text);
    return RC_OK;
}

static rc_status answer_all(const char *folder, int32_t ranks, double deadline,
                            const rc_ring_id *id, rc_error *err) {
    uint64_t answered[RC_MAX_RANKS] = {0};
    for (;;) {
        int32_t awaited = 0;
        for (int32_t rank = 1; rank < ranks; rank++) {
            const id_file reply = {read_letter(question_of(folder, rank).text).number, *id};
            if (reply.number != 0 && reply.number != answered[rank]) {
                RC_TRY(rc_output_write(answer_to(folder, rank).text, write_letter, &reply, err));
                answered[rank] = reply.number;
            }
            awaited = reply.number != 0 || answered[rank] == 0 ? rank : awaited;
        }
        if (awaited == 0)
            return RC_OK;
        RC_TRY(pause_until(deadline, awaited, folder, err));
    }
}

rc_status rc_meet(const char *folder, int32_t ranks, int32_t rank, rc_ring_id *id, rc_error *err) {
    double deadline = omp_get_wtime() + DEADLINE_SECONDS;
    return rank == 0 ? answer_all(folder, ranks, deadline, id, err)
                     : ask(folder, rank, deadline, id, err);
}
