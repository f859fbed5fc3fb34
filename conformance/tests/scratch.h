/* Gives each cmocka test a folder of its own, as its state. */
#ifndef RC_TESTS_SCRATCH_H
#define RC_TESTS_SCRATCH_H

#include "conformance/protocol/emit.h"
#include "reference/tests/check.h"

static inline int make_scratch(void **state) {
    *state = strdup("scratch-XXXXXX");
    return *state && mkdtemp(*state) ? 0 : -1;
}

static inline int remove_scratch(void **state) {
    rc_path_remove(*state);
    free(*state);
    return 0;
}

#define TEST_IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, make_scratch, remove_scratch)

static inline void ignore_progress(void *context, const char *activity, const rc_entry *entry) {
    (void)context, (void)activity, (void)entry;
}

/* Emits one case, and returns the folder of its runs. */
static inline rc_path emit_one(const char *root, const rc_manifest *manifest) {
    const rc_observer observer = {.progress = ignore_progress};
    rc_error err;
    require_ok(rc_emit_folder(manifest, root, manifest->entries->c.ranks, &observer, &err));
    return rc_ranks_folder(root, manifest->entries->c.ranks);
}

#endif
