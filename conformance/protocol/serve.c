#include "conformance/protocol/serve.h"

#include "conformance/io/output.h"
#include "conformance/protocol/case_file.h"
#include "conformance/protocol/rank_files.h"
#include "conformance/protocol/rendezvous.h"
#include "conformance/protocol/shard_file.h"
#include "reference/engine/job.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* A cluster frees its memory only when it closes, and NCCL takes seconds to join. So the ranks keep
 * theirs until it holds about this much on each. */
static const double bytes_per_join = 1 << 30;

typedef struct {
    const rc_server *server;
    rc_cluster *cluster;
    double cluster_bytes;
} session;

static void close_cluster(session *s) {
    if (s->cluster)
        s->cluster->close(s->cluster);
    s->cluster = NULL;
    s->cluster_bytes = 0;
}

static rc_status find_cluster(session *s, const char *run, const rc_case *c, rc_error *err) {
    const rc_server *server = s->server;
    double bytes = rc_ring_bytes(c) / (double)c->ranks;
    if (!server->rendezvous || s->cluster_bytes + bytes > bytes_per_join)
        close_cluster(s);
    s->cluster_bytes += bytes;
    if (!server->rendezvous)
        return server->backend->open(c, &s->cluster, err);
    if (s->cluster)
        return RC_OK;
    rc_ring_id id;
    if (server->rank == 0)
        RC_TRY(server->rendezvous->make_id(&id, err));
    RC_TRY(rc_meet(run, server->processes, server->rank, &id, err));
    return server->rendezvous->join(&id, server->processes, server->rank, &s->cluster, err);
}

static rc_status read_shards(const char *run, const rc_plan *plan, int32_t first, int32_t count,
                             rc_pool *pool, rc_tensors **shards, rc_error *err) {
    const rc_case *c = &plan->c;
    *shards = rc_pool_alloc(pool, count, sizeof **shards);
    for (int32_t i = 0; *shards && i < count; i++)
        (*shards)[i] =
            rc_tensors_alloc(c, rc_tensors_of_rank(&plan->layout, first + i, c->dtype), pool);
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t i = 0; *shards && i < count; i++)
        RC_TRY(rc_shard_read_inputs(run, c, first + i, &(*shards)[i], err));
    return RC_OK;
}

static rc_status shard_whole_input(const char *run, const rc_plan *plan, int32_t first,
                                   rc_pool *pool, rc_tensors **shards, rc_error *err) {
    const rc_case *c = &plan->c;
    const rc_tensors whole = rc_tensors_alloc(c, rc_tensors_whole(c, c->dtype), pool);
    if (pool->exhausted)
        return RC_OUT_OF_MEMORY(err);
    RC_TRY(rc_shard_read_inputs(run, c, 0, &whole, err));
    *shards = rc_inputs_shard(c, &plan->layout, &whole, pool);
    if (!*shards)
        return RC_OUT_OF_MEMORY(err);
    *shards += first;
    return RC_OK;
}

static rc_status compute(session *s, const char *run, const rc_case *c, rc_pool *pool,
                         rc_error *err) {
    rc_plan plan;
    RC_TRY(rc_plan_make(c, pool, &plan, err));
    RC_TRY(find_cluster(s, run, c, err));
    int32_t first = s->cluster->transport->first_local, count = s->cluster->transport->local_ranks;
    rc_tensors *shards;
    RC_TRY(c->layout == RC_OWN ? shard_whole_input(run, &plan, first, pool, &shards, err)
                               : read_shards(run, &plan, first, count, pool, &shards, err));
    RC_TRY(rc_job_once(s->cluster, &plan, shards, err));
    for (int32_t i = 0; i < count; i++)
        RC_TRY(rc_shard_write_results(run, c, &plan.layout, first + i, &shards[i], err));
    return RC_OK;
}

/* Under a launcher each process holds one share, and all must decide alike. */
static rc_status check_takes(const rc_server *server, const rc_case *c, rc_error *err) {
    if (!server->rendezvous)
        RC_TRY(rc_memory_check(rc_ring_bytes(c), err));
    return server->backend->takes(c, err);
}

static void remove_answers(const rc_server *server, const char *run, const rc_case *c) {
    int64_t end = server->rendezvous ? server->rank + 1 : c->ranks;
    for (int64_t rank = server->rank; rank < end; rank++)
        for (rc_rank_file file = RC_FILE_OUT; file <= RC_FILE_ERROR; file++)
            unlink(rc_path_of_rank(run, file, rank).text);
}

static rc_status serve_run(session *s, const char *run, rc_pool *pool, rc_served *served,
                           rc_error *err) {
    const rc_server *server = s->server;
    rc_case c;
    rc_status status = rc_case_file_read(run, pool, &c, err);
    if (status == RC_INVALID)
        return RC_FAIL(err, status,
                       "%s; a runner takes a folder of runs, such as emit's DIR/ranks-N",
                       err->message);
    if (server->processes != 1 && server->processes != c.ranks)
        return RC_FAIL(err, RC_INVALID,
                       "%s is for %" PRId64 " ranks, and the launcher started %d processes", run,
                       c.ranks, server->processes);
    remove_answers(server, run, &c);
    if (status != RC_OK || check_takes(server, &c, err) != RC_OK) {
        served->refused++;
        return rc_output_write_text(rc_path_of_rank(run, RC_FILE_REFUSED, server->rank).text,
                                    err->message, err);
    }
    status = compute(s, run, &c, pool, err);
    if (status == RC_OK) {
        served->answered++;
        return RC_OK;
    }
    rc_error unwritten;
    rc_output_write_text(rc_path_of_rank(run, RC_FILE_ERROR, server->rank).text, err->message,
                         &unwritten);
    return RC_FAIL(err, status == RC_INVALID ? RC_INVALID : RC_FAILED, "%s: %s", rc_path_name(run),
                   err->message);
}

static int is_visible(const struct dirent *item) {
    return item->d_name[0] != '.';
}

rc_status rc_serve(const rc_server *server, const char *folder, rc_served *served, rc_error *err) {
    *served = (rc_served){0};
    struct dirent **names;
    int count = scandir(folder, &names, is_visible, alphasort);
    if (count < 0)
        return rc_path_failure("open", folder, err);
    session s = {.server = server};
    rc_status status = count > 0 ? RC_OK : RC_FAIL(err, RC_INVALID, "%s holds no run", folder);
    for (int i = 0; i < count; i++) {
        rc_pool pool = {0};
        if (status == RC_OK)
            status = serve_run(&s, rc_path_of("%s/%s", folder, names[i]->d_name).text, &pool,
                               served, err);
        rc_pool_free(&pool);
        free(names[i]);
    }
    free(names);
    close_cluster(&s);
    return status;
}
