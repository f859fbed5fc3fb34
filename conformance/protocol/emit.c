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
                     sizeof(int32_t) * (double)shape.rows * (double)c->top_k +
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
    rc_case dealt = run->problem->c, padded;
    rc_layout layout = run->problem->layout, positions;
    if (dealt.layout == RC_OWN) {
        dealt.ranks = dealt.ulysses = 1;
        RC_TRY(rc_layout_make(&dealt, run->pool, &layout, err));
    }
    RC_TRY(rc_case_with_padding(&dealt, run->pool, &padded, err));
    RC_TRY(rc_layout_make(&padded, run->pool, &positions, err));
    const rc_case padded_keys = rc_case_of_keys(&padded);
    const rc_tensors *shards = rc_inputs_of_run(run, &layout, false);
    int32_t *offsets = rc_pool_alloc(run->pool, 2 * (dealt.sequences + 1), sizeof *offsets);
    int64_t most_rows = 0;
    for (int32_t rank = 0; rank < dealt.ranks; rank++)
        most_rows = rc_max(most_rows, shards ? shards[rank].rows : 0);
    int32_t *lists = rc_pool_alloc(run->pool, most_rows * dealt.top_k, sizeof *lists);
    if (!shards || !offsets || !lists)
        return RC_OUT_OF_MEMORY(err);
    int32_t *key_offsets = offsets + dealt.sequences + 1;
    for (int32_t rank = 0; rank < dealt.ranks; rank++) {
        find_places(&padded, &positions.shards[rank], offsets);
        if (dealt.kv_lengths)
            find_places(&padded_keys, &positions.key_shards[rank], key_offsets);
        if (dealt.top_k > 0)
            rc_mask_list_all_keys(&dealt, &run->problem->mask, layout.shards[rank].token,
                                  layout.shards[rank].rows, lists);
        const rc_shard_places queries = {layout.shards[rank].token, positions.shards[rank].token,
                                         offsets, lists};
        const rc_shard_places keys = {layout.key_shards[rank].token,
                                      positions.key_shards[rank].token, .offsets = key_offsets};
        RC_TRY(rc_shard_write_inputs(folder, &run->problem->c, rank, &shards[rank], &queries, &keys,
                                     err));
    }
    return RC_OK;
}

/* A case is compiled once for all its runs. */
typedef struct {
    const rc_manifest *manifest;
    const rc_entry *entry;
    rc_pool pool;
    bool compiled;
    rc_problem problem;
} emitter;

static rc_status write_run(emitter *e, const char *folder, int number, rc_pool *pool,
                           rc_error *err) {
    const rc_case *c = &e->entry->c;
    const rc_rules *rules = &e->manifest->rules;
    if (!e->compiled)
        RC_TRY(rc_problem_compile(c, &e->pool, &e->problem, err));
    e->compiled = true;
    const rc_problem first = rc_inputs_problem_part(&e->problem, 0);
    rc_tensors whole;
    const rc_run run = {&e->problem, rc_rules_kind_of_run(rules, c, number),
                        number % (int)c->repeat, &whole, pool};
    RC_TRY(rc_inputs_make(&first, run.kind, pool, &whole, err));
    RC_TRY(rc_folder_create(folder, err));
    RC_TRY(write_inputs(folder, &run, err));
    return rc_case_file_write(folder, e->entry->name, &run, rules->forward_only, err);
}

static rc_status emit_run(emitter *e, const char *folder, int number, rc_error *err) {
    rc_pool pool = {0};
    const rc_path run = rc_run_folder(e->manifest, folder, e->entry, number);
    rc_status status = write_run(e, run.text, number, &pool, err);
    rc_pool_free(&pool);
    return status;
}

static rc_status emit_entry(const rc_manifest *manifest, const char *folder, const rc_entry *entry,
                            rc_error *err) {
    emitter e = {manifest, .entry = entry};
    rc_status status = RC_OK;
    for (int run = 0; status == RC_OK && run < rc_rules_runs(&manifest->rules, &entry->c); run++)
        status = emit_run(&e, folder, run, err);
    rc_pool_free(&e.pool);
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
        RC_TRY(emit_entry(manifest, folder.text, e, err));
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
    emitter e = {manifest, .entry = entry};
    rc_status status = RC_OK;
    for (int run = 0; status == RC_OK && run < rc_rules_runs(&manifest->rules, &entry->c); run++) {
        const rc_path used = rc_run_folder(manifest, from, entry, run);
        const rc_path fresh = rc_run_folder(manifest, to, entry, run);
        /* A runner may have deleted inputs that it was done with. */
        if (!move_inputs(used.text, fresh.text, &entry->c)) {
            rc_path_remove(fresh.text);
            status = emit_run(&e, to, run, err);
        }
        rc_path_remove(used.text);
    }
    rc_pool_free(&e.pool);
    return status;
}
