/* What the libFuzzer targets share. tools/fuzz-parsers runs them, in a scratch folder. */
#ifndef RC_FUZZERS_FUZZER_H
#define RC_FUZZERS_FUZZER_H

#include "reference/base/pool.h"
#include "reference/problem/case.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Writes the input to a file, and returns its path. */
const char *fuzzer_write(const char *path, const uint8_t *data, size_t size);

/* Whether the status is RC_OK. A refusal must have a message, which names `path` unless NULL. */
bool fuzzer_accepts(rc_status status, const rc_error *err, const char *path);

/* The case of the seeds that the script emits: 2 and 4 tokens on one rank, 2 heads of 2, sinks. */
rc_case fuzzer_case(void);

#endif
