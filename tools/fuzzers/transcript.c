#include "conformance/supervision/transcript.h"
#include "tools/fuzzers/fuzzer.h"

#include <jansson.h>
#include <string.h>

static rc_error quote(const uint8_t *data, size_t size, size_t cut) {
    rc_transcript transcript = {0};
    rc_error quoted = {"it died"};
    rc_transcript_add(&transcript, (const char *)data, cut);
    rc_transcript_add(&transcript, (const char *)data + cut, size - cut);
    rc_transcript_end(&transcript);
    rc_transcript_quote(&transcript, quoted.message, sizeof quoted.message);
    return quoted;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const rc_error whole = quote(data, size, size);
    assert(strcmp(whole.message, quote(data, size, size / 2).message) == 0);
    json_t *text = json_string(whole.message);
    assert(text && !strpbrk(whole.message, "\033\r\b"));
    json_decref(text);
    return 0;
}
