#include "conformance/protocol/emit.h"

#include "conformance/inputs.h"
#include "conformance/protocol/case_file.h"
#include "conformance/protocol/shard_file.h"

#include <stdio.h>

double rc_emit_bytes(const rc_manifest *manifest, int64_t ranks) {
    const double two_headers = 2 * 4096;
    double bytes = 0;
    for (const rc_entry *e = manifest->entries; e < manifest->entries + manifest->count; e++) {
        const rc_case *c = &e->c;
        if (!rc_entry_runs_on(e, ranks > 0 ? ranks : c->ranks))
            continue;
        double run = rc_tensors_bytes(c, rc_case_rows(c), c->dtype) +
                     2 * sizeof(int64_t) * (double)rc_case_rows(c) +
                     (double)c->ranks * (two_headers + sizeof(int32_t) * (double)c->sequences);
        for (rc_kind kind = 0; kind < RC_KINDS; kind++)
            bytes += rc_rules_have_run(&manifest->rules, kind) ? run : 0;
    }
    return bytes;
}

/* Turns indices into the stream of a case without padding into positions, and counts offsets. */
static void find_places(const rc_case *padded, const rc_shard *rows, int32_t *offsets) {
    int64_t row = 0, start = 0;
    for (int64_t s = 0; s < padded->sequences; start += padded->lengths[s++]) {
        offsets[s] = (int32_t)row;
        for (; row < rows->rows && rows->token[row] < start + padded->lengths[s]; row++)
            rows->token[row] -= start;
    }
    offsets[padded->sequences] = (int32_t)row;
}

static rc_status write_inputs(const char *folder, const rc_run *run, rc_error *err) {
    const rc_case *c = run->c;
    rc_case padded;
    rc_layout positions;
    RC_TRY(rc_case_with_padding(c, run->pool, &padded, err));
    RC_TRY(rc_layout_make(&padded, run->pool, &positions, err));
    const rc_tensors *shards = rc_inputs_shard(c, run->layout, run->whole, run->pool);
    int32_t *offsets = rc_pool_alloc(run->pool, c->sequences + 1, sizeof *offsets);
    if (!shards || !offsets)
        return RC_OUT_OF_MEMORY(err);
    for (int32_t rank = 0; rank < c->ranks; rank++) {
        find_places(&padded, &positions.shards[rank], offsets);
        const rc_shard_places places = {run->layout->shards[rank].token,
                                        positions.shards[rank].token, offsets};
        RC_TRY(rc_shard_write_inputs(folder, c, rank, &shards[rank], &places, err));
    }
    return RC_OK;
}

static rc_status write_run(const rc_manifest *manifest, const char *folder, const rc_entry *entry,
                           rc_kind kind, rc_pool *pool, rc_error *err) {
    rc_layout layout;
    rc_tensors whole;
    RC_TRY(rc_layout_make(&entry->c, pool, &layout, err));
    RC_TRY(rc_inputs_make(&entry->c, kind, &layout, pool, &whole, err));
    const rc_run run = {
        .c = &entry->c, .kind = kind, .layout = &layout, .whole = &whole, .pool = pool};
    RC_TRY(rc_folder_create(folder, err));
    RC_TRY(write_inputs(folder, &run, err));
    return rc_case_file_write(folder, entry->name, &run, manifest->rules.forward_only, err);
}

static rc_status emit_run(const rc_manifest *manifest, const char *folder, const rc_entry *entry,
                          rc_kind kind, rc_error *err) {
    rc_pool pool = {0};
    const rc_path run = rc_run_folder(manifest, folder, entry, kind);
    rc_status status = write_run(manifest, run.text, entry, kind, &pool, err);
    rc_pool_free(&pool);
    return status;
}

rc_status rc_emit_folder(const rc_manifest *manifest, const char *root, int64_t ranks,
                         const rc_observer *observer, rc_error *err) {
    const rc_path folder = rc_ranks_folder(root, ranks);
    RC_TRY(rc_folder_create(folder.text, err));
    for (const rc_entry *e = manifest->entries; e < manifest->entries + manifest->count; e++) {
        if (!rc_entry_runs_on(e, ranks))
            continue;
        observer->progress(observer->context, "writing", e);
        for (rc_kind kind = 0; kind < RC_KINDS; kind++)
            if (rc_rules_have_run(&manifest->rules, kind))
                RC_TRY(emit_run(manifest, folder.text, e, kind, err));
    }
    return RC_OK;
}

/* Moves a run's own files to a new folder, which is much quicker than making them again. */
static bool move_inputs(const char *from, const char *to, int64_t ranks) {
    rc_error ignored;
    bool moved = rc_folder_create(to, &ignored) == RC_OK &&
                 rename(rc_path_of("%s/" RC_CASE_FILE, from).text,
                        rc_path_of("%s/" RC_CASE_FILE, to).text) == 0;
    for (int64_t rank = 0; moved && rank < ranks; rank++)
        moved = rename(rc_path_of_rank(from, RC_FILE_IN, rank).text,
                       rc_path_of_rank(to, RC_FILE_IN, rank).text) == 0;
    return moved;
}

rc_status rc_emit_again(const rc_manifest *manifest, const rc_entry *entry, const char *from,
                        const char *to, rc_error *err) {
    for (rc_kind kind = 0; kind < RC_KINDS; kind++) {
        if (!rc_rules_have_run(&manifest->rules, kind))
            continue;
        const rc_path used = rc_run_folder(manifest, from, entry, kind);
        const rc_path fresh = rc_run_folder(manifest, to, entry, kind);
        /* A runner may have deleted inputs that it was done with. */
        if (!move_inputs(used.text, fresh.text, entry->c.ranks)) {
            rc_path_remove(fresh.text);
            RC_TRY(emit_run(manifest, to, entry, kind, err));
        }
        rc_path_remove(used.text);
    }
    return RC_OK;
}
