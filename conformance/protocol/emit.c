#include "conformance/protocol/emit.h"

#include "conformance/inputs/inputs.h"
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
        const rc_tensors shape = rc_tensors_padded(c, c->dtype);
        double run = rc_tensors_bytes(c, shape) +
                     2 * sizeof(int64_t) * (double)(shape.rows + shape.key_rows) +
                     (double)c->ranks * (two_headers + 2 * sizeof(int32_t) * (double)c->sequences);
        bytes += run * rc_rules_runs(&manifest->rules, c);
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

/* Under `own`, the one input is that of a ring of one rank. */
static rc_status write_inputs(const char *folder, const rc_run *run, rc_error *err) {
    rc_case dealt = *run->c, padded;
    rc_layout layout = *run->layout, positions;
    if (dealt.layout == RC_OWN) {
        dealt.ranks = dealt.ulysses = 1;
        RC_TRY(rc_layout_make(&dealt, run->pool, &layout, err));
    }
    RC_TRY(rc_case_with_padding(&dealt, run->pool, &padded, err));
    RC_TRY(rc_layout_make(&padded, run->pool, &positions, err));
    const rc_case padded_keys = rc_case_of_keys(&padded);
    const rc_tensors *shards = rc_inputs_of_run(run, &layout, false);
    int32_t *offsets = rc_pool_alloc(run->pool, 2 * (dealt.sequences + 1), sizeof *offsets);
    if (!shards || !offsets)
        return RC_OUT_OF_MEMORY(err);
    int32_t *key_offsets = offsets + dealt.sequences + 1;
    for (int32_t rank = 0; rank < dealt.ranks; rank++) {
        find_places(&padded, &positions.shards[rank], offsets);
        if (dealt.kv_lengths)
            find_places(&padded_keys, &positions.key_shards[rank], key_offsets);
        const rc_shard_places queries = {layout.shards[rank].token, positions.shards[rank].token,
                                         offsets};
        const rc_shard_places keys = {layout.key_shards[rank].token,
                                      positions.key_shards[rank].token, key_offsets};
        RC_TRY(rc_shard_write_inputs(folder, run->c, rank, &shards[rank], &queries, &keys, err));
    }
    return RC_OK;
}

static rc_status write_run(const rc_manifest *manifest, const char *folder, const rc_entry *entry,
                           int number, rc_pool *pool, rc_error *err) {
    const rc_case first = rc_inputs_slice(&entry->c, 0);
    rc_layout layout;
    rc_tensors whole;
    const rc_run run = {&entry->c,
                        rc_rules_kind_of_run(&manifest->rules, &entry->c, number),
                        number % (int)entry->c.repeat,
                        &layout,
                        &whole,
                        pool};
    RC_TRY(rc_layout_make(&entry->c, pool, &layout, err));
    RC_TRY(rc_inputs_make(&first, run.kind, &layout, pool, &whole, err));
    RC_TRY(rc_folder_create(folder, err));
    RC_TRY(write_inputs(folder, &run, err));
    return rc_case_file_write(folder, entry->name, &run, manifest->rules.forward_only, err);
}

static rc_status emit_run(const rc_manifest *manifest, const char *folder, const rc_entry *entry,
                          int number, rc_error *err) {
    rc_pool pool = {0};
    const rc_path run = rc_run_folder(manifest, folder, entry, number);
    rc_status status = write_run(manifest, run.text, entry, number, &pool, err);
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
        for (int run = 0; run < rc_rules_runs(&manifest->rules, &e->c); run++)
            RC_TRY(emit_run(manifest, folder.text, e, run, err));
    }
    return RC_OK;
}

/* Moves a run's own files to a new folder, which is much quicker than making them again. */
static bool move_inputs(const char *from, const char *to, const rc_case *c) {
    rc_error ignored;
    bool moved = rc_folder_create(to, &ignored) == RC_OK &&
                 rename(rc_path_of("%s/" RC_CASE_FILE, from).text,
                        rc_path_of("%s/" RC_CASE_FILE, to).text) == 0;
    for (int64_t rank = 0; moved && rank < (c->layout == RC_OWN ? 1 : c->ranks); rank++)
        moved = rename(rc_shard_input_path(from, c, rank).text,
                       rc_shard_input_path(to, c, rank).text) == 0;
    return moved;
}

rc_status rc_emit_again(const rc_manifest *manifest, const rc_entry *entry, const char *from,
                        const char *to, rc_error *err) {
    for (int run = 0; run < rc_rules_runs(&manifest->rules, &entry->c); run++) {
        const rc_path used = rc_run_folder(manifest, from, entry, run);
        const rc_path fresh = rc_run_folder(manifest, to, entry, run);
        /* A runner may have deleted inputs that it was done with. */
        if (!move_inputs(used.text, fresh.text, &entry->c)) {
            rc_path_remove(fresh.text);
            RC_TRY(emit_run(manifest, to, entry, run, err));
        }
        rc_path_remove(used.text);
    }
    return RC_OK;
}
