#include "conformance/io/text.h"
#include "tools/fuzzers/fuzzer.h"

#include <stdlib.h>
#include <string.h>

/* Jansson has its own test of UTF-8. */
static void clean(const uint8_t *data, size_t size) {
    char *bytes = malloc(size);
    assert(bytes);
    rc_text_clean(memcpy(bytes, data, size), size);
    json_t *text = json_stringn(bytes, size);
    assert(text);
    for (size_t i = 0; i < size; i++) {
        assert(bytes[i] == '\n' || (uint8_t)bytes[i] >= ' ');
        assert(data[i] < ' ' || data[i] > '~' || bytes[i] == (char)data[i]);
    }
    json_decref(text);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    clean(data, size);
    rc_pool pool = {0};
    const char *word = rc_text_copy((const char *)data, size, &pool);
    json_t *text = rc_text_to_json(word);
    assert(text);
    json_decref(text);
    rc_nearest nearest = {.word = word};
    rc_nearest_offer(&nearest, "lengths");
    rc_nearest_offer(&nearest, word);
    assert(nearest.distance == 0);
    rc_pool_free(&pool);
    return 0;
}
