/* A changed byte nearly always breaks a safetensors header's sums. So most mutations change
 * a tensor's name, type or shape, and lay out the file again. */
#include "reference/base/integer.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

#define ONE_OF(seed, list) ((list)[rand_r(seed) % RC_COUNT(list)])

static const char *const names[] = {"q",
                                    "k",
                                    "v",
                                    "dout",
                                    "out",
                                    "lse",
                                    "dq",
                                    "dk",
                                    "dv",
                                    "sinks",
                                    "dsinks",
                                    "token",
                                    "kv_token",
                                    "cu_seqlens",
                                    "cu_seqlens_q",
                                    "cu_seqlens_k",
                                    "attention_mask",
                                    "query_mask",
                                    "position_ids",
                                    "segment_ids",
                                    "seqlens",
                                    "cu_seqlens_padded",
                                    "other"};
static const char *const types[] = {"BF16", "F16", "F32", "F64", "I32", "I64", "U8", "U64", "I8"};
static const json_int_t sizes[] = {0, 0, 1, 1, 2, 2, 3, 4, 6, 129, 1 << 24, 1 << 30, INT64_MAX};

static void change_shape(json_t *shape, unsigned seed) {
    size_t axis = rand_r(&seed) % (json_array_size(shape) + 1);
    switch (rand_r(&seed) % 4) {
    case 0:
        json_array_remove(shape, axis);
        break;
    case 1:
        json_array_insert_new(shape, axis, json_integer(ONE_OF(&seed, sizes)));
        break;
    case 2:
        json_array_set_new(shape, axis, json_integer(ONE_OF(&seed, sizes)));
        break;
    default: /* the six rows of the seeds, as a batch */
        json_array_set_new(shape, 0, json_integer(3));
        json_array_insert_new(shape, 0, json_integer(2));
    }
}

/* Its sizes are those of the seeds' case, so that it often nearly fits. */
static json_t *draw_tensor(unsigned seed) {
    static const int near[] = {1, 2, 2, 2, 3, 3, 4, 6};
    static const int axes[] = {1, 2, 2, 3, 3, 4};
    json_t *shape = json_array();
    for (int left = ONE_OF(&seed, axes); left > 0; left--)
        json_array_append_new(shape, json_integer(ONE_OF(&seed, near)));
    return json_pack("{ss so}", "dtype", rand_r(&seed) % 2 ? "F32" : "U8", "shape", shape);
}

static void change_header(json_t *header, unsigned seed) {
    const char *name = ONE_OF(&seed, names);
    json_t *entry = json_object_get(header, name);
    int change = rand_r(&seed) % 8;
    if (!entry || change > 4)
        json_object_set_new(header, name, draw_tensor(seed));
    else if (change == 0)
        json_object_del(header, name);
    else if (change == 1)
        json_object_set_new(entry, "dtype", json_string(ONE_OF(&seed, types)));
    else if (change == 2)
        change_shape(json_object_get(entry, "shape"), seed);
    else
        json_object_foreach(header, name, entry) {
            if (json_array_size(json_object_get(entry, "shape")) >= 3)
                change_shape(json_object_get(entry, "shape"), seed);
        }
}

static double bytes_of(const json_t *entry) {
    const char *type = json_string_value(json_object_get(entry, "dtype"));
    double bytes = type ? (double)strtoul(type + strcspn(type, "1368"), NULL, 10) / 8 : 0;
    const json_t *shape = json_object_get(entry, "shape");
    for (size_t axis = 0; axis < json_array_size(shape); axis++)
        bytes *= json_number_value(json_array_get(shape, axis));
    return bytes;
}

/* Each tensor keeps what it can of its bytes, and is filled up with 1s. Returns 0 without room. */
static size_t lay_out(json_t *header, const uint8_t *old, size_t old_size, uint8_t *body,
                      uint8_t *file, size_t room) {
    size_t used = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        double wanted = bytes_of(entry);
        if (!(wanted >= 0 && wanted <= (double)(room - used)))
            return 0;
        size_t from = json_integer_value(json_array_get(json_object_get(entry, "data_offsets"), 0));
        size_t bytes = (size_t)wanted;
        bool is_new = !json_object_get(entry, "data_offsets") || from > old_size;
        for (size_t i = 0; i < bytes; i++)
            body[used + i] = !is_new && from + i < old_size ? old[from + i] : 1;
        json_object_set_new(entry, "data_offsets",
                            json_pack("[ii]", (int)used, (int)(used + bytes)));
        used += bytes;
    }
    uint64_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
    if (sizeof length + length + used > room)
        return 0;
    memcpy(file, &length, sizeof length);
    json_dumpb(header, (char *)file + sizeof length, length, JSON_COMPACT);
    memcpy(file + sizeof length + length, body, used);
    return sizeof length + length + used;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    uint64_t length;
    if (size < sizeof length || seed % 4 == 0)
        return LLVMFuzzerMutate(data, size, room);
    memcpy(&length, data, sizeof length);
    size_t rest = size - sizeof length, changed = 0;
    json_t *header =
        length <= rest ? json_loadb((char *)data + sizeof length, length, 0, NULL) : NULL;
    uint8_t *body = malloc(room);
    if (body && json_is_object(header)) {
        change_header(header, seed);
        changed = lay_out(header, data + sizeof length + length, rest - length, body, data, room);
    }
    free(body);
    json_decref(header);
    return changed > 0 ? changed : LLVMFuzzerMutate(data, size, room);
}
