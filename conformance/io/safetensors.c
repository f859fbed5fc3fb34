#include "conformance/io/safetensors.h"

#include "conformance/io/input.h"
#include "conformance/io/json_file.h"
#include "conformance/io/output.h"
#include "reference/base/integer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

/* The first is the format's own limit. The second is some 300,000 tensors. */
enum { MAX_HEADER_BYTES = 100000000, MAX_HEADER_VALUES = 1 << 22 };

typedef struct {
    const char *name;
    int64_t bytes;
    enum { FLOAT, SIGNED, UNSIGNED } category;
    rc_dtype dtype; /* of a float */
} element_type;

/* The floats are in the order of rc_dtype. */
static const element_type types[] = {
    {"BF16", 2, FLOAT, RC_BF16},       {"F16", 2, FLOAT, RC_FP16},
    {"F32", 4, FLOAT, RC_FP32},        {"F64", 8, FLOAT, RC_FP64},
    {"I8", 1, .category = SIGNED},     {"I16", 2, .category = SIGNED},
    {"I32", 4, .category = SIGNED},    {"I64", 8, .category = SIGNED},
    {"U8", 1, .category = UNSIGNED},   {"U16", 2, .category = UNSIGNED},
    {"U32", 4, .category = UNSIGNED},  {"U64", 8, .category = UNSIGNED},
    {"BOOL", 1, .category = UNSIGNED},
};

/* NULL for a type that we cannot read, which a file's other tensors may have. */
static const element_type *type_of(const rc_stored_tensor *tensor) {
    for (int i = 0; i < RC_COUNT(types); i++)
        if (strcmp(types[i].name, tensor->type) == 0)
            return &types[i];
    return NULL;
}

bool rc_stored_is_float(const rc_stored_tensor *tensor) {
    return type_of(tensor) && type_of(tensor)->category == FLOAT;
}

bool rc_stored_is_integer(const rc_stored_tensor *tensor) {
    return type_of(tensor) && type_of(tensor)->category != FLOAT;
}

rc_dtype rc_stored_dtype(const rc_stored_tensor *tensor) {
    return type_of(tensor)->dtype;
}

const char *rc_stored_type_name(rc_dtype dtype) {
    return types[dtype].name;
}

static bool names_a_tensor(const char *key) {
    return strcmp(key, "__metadata__") != 0;
}

static rc_status parse_entry(const char *name, json_t *entry, rc_stored_tensor *t, rc_error *err) {
    json_t *shape;
    json_int_t begin, end;
    *t = (rc_stored_tensor){.name = name, .elements = 1};
    if (json_unpack(entry, "{ss so s[II!]}", "dtype", &t->type, "shape", &shape, "data_offsets",
                    &begin, &end) != 0 ||
        !json_is_array(shape) || begin < 0 || end < begin)
        return RC_FAIL(err, RC_INVALID, "%.60s needs a dtype, a shape and two rising data_offsets",
                       name);
    t->begin = begin;
    t->end = end;
    for (; t->axes < (int64_t)json_array_size(shape); t->axes++) {
        json_t *size = json_array_get(shape, t->axes);
        if (!json_is_integer(size) || json_integer_value(size) < 0 ||
            __builtin_mul_overflow(t->elements, json_integer_value(size), &t->elements))
            return RC_FAIL(err, RC_INVALID, "%.60s has an impossible shape", name);
        if (t->axes < RC_MAX_AXES)
            t->shape[t->axes] = json_integer_value(size);
    }
    int64_t bytes;
    if (type_of(t) && (__builtin_mul_overflow(t->elements, type_of(t)->bytes, &bytes) ||
                       bytes != t->end - t->begin))
        return RC_FAIL(err, RC_INVALID,
                       "%.60s has a shape of %" PRId64 " %s elements, but data_offsets of %" PRId64
                       " bytes",
                       name, t->elements, t->type, t->end - t->begin);
    return RC_OK;
}

static int by_place(const void *left, const void *right) {
    const rc_stored_tensor *a = left, *b = right;
    return a->begin != b->begin ? (a->begin > b->begin) - (a->begin < b->begin)
                                : (a->end > b->end) - (a->end < b->end);
}

/* The tensors must tile the data exactly. */
static rc_status check_entries(rc_safetensors *file, int64_t data_bytes, rc_stored_tensor *tensors,
                               rc_error *err) {
    int64_t count = 0, covered = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(file->header, name, entry) {
        if (names_a_tensor(name))
            RC_TRY(parse_entry(name, entry, &tensors[count++], err));
    }
    qsort(tensors, count, sizeof *tensors, by_place);
    for (int64_t i = 0; i < count; covered = tensors[i++].end)
        if (tensors[i].begin != covered)
            return RC_FAIL(err, RC_INVALID, "the data_offsets of %.60s leave a hole or overlap",
                           tensors[i].name);
    file->cut_short = covered > data_bytes;
    if (covered != data_bytes)
        return RC_FAIL(err, RC_INVALID,
                       "%s: it has %" PRId64 " bytes of data, and its header %" PRId64,
                       file->cut_short ? "the file is cut short" : "the file is too long",
                       data_bytes, covered);
    return RC_OK;
}

static rc_status read_header(rc_safetensors *file, rc_pool *pool, rc_error *err) {
    struct stat info;
    uint64_t length = 0;
    if (fstat(fileno(file->stream), &info) != 0 || !S_ISREG(info.st_mode))
        return RC_FAIL(err, RC_INVALID, "not a regular file");
    /* A writer that sizes its file first leaves a length of 0 until it gets to the header. */
    file->cut_short =
        fread(&length, sizeof length, 1, file->stream) != 1 || length == 0 ||
        (length <= MAX_HEADER_BYTES && length + sizeof length > (uint64_t)info.st_size);
    if (file->cut_short || length > MAX_HEADER_BYTES)
        return RC_FAIL(err, RC_INVALID,
                       "not a safetensors file, or one cut short inside its header; save tensors "
                       "with safetensors.torch.save_file");
    file->data_start = (int64_t)(length + sizeof length);
    char *text = rc_pool_alloc(pool, (int64_t)length, 1);
    if (!text)
        return RC_OUT_OF_MEMORY(err);
    rc_status status = rc_json_load(text, fread(text, 1, length, file->stream), MAX_HEADER_VALUES,
                                    JSON_ALLOW_NUL, &file->header, err);
    if (status != RC_OK)
        return RC_FAIL(err, status, "bad safetensors header: %s", err->message);
    if (!json_is_object(file->header))
        return RC_FAIL(err, RC_INVALID, "bad safetensors header: not a JSON object");
    rc_stored_tensor *tensors =
        rc_pool_alloc(pool, (int64_t)json_object_size(file->header), sizeof *tensors);
    if (!tensors)
        return RC_OUT_OF_MEMORY(err);
    return check_entries(file, info.st_size - file->data_start, tensors, err);
}

rc_status rc_safetensors_open(const char *path, rc_safetensors *file, rc_error *err) {
    *file = (rc_safetensors){.stream = rc_input_open(path)};
    if (!file->stream)
        return RC_FAIL(err, RC_INVALID, "%s", strerror(errno));
    rc_pool pool = {0};
    rc_status status = read_header(file, &pool, err);
    rc_pool_free(&pool);
    return status;
}

void rc_safetensors_close(rc_safetensors *file) {
    if (file->stream)
        fclose(file->stream);
    json_decref(file->header);
    *file = (rc_safetensors){0};
}

rc_stored_tensor rc_safetensors_find(const rc_safetensors *file, const char *name) {
    rc_stored_tensor tensor = {.name = name};
    rc_error checked_at_open;
    json_t *entry = json_object_get(file->header, name);
    if (entry && names_a_tensor(name))
        parse_entry(name, entry, &tensor, &checked_at_open);
    return tensor;
}

const char *rc_safetensors_next(const rc_safetensors *file, const char *name) {
    name = json_object_iter_key(
        name ? json_object_iter_next(file->header, json_object_key_to_iter(name))
             : json_object_iter(file->header));
    return name && !names_a_tensor(name) ? rc_safetensors_next(file, name) : name;
}

static double integer_at(const char *bytes, const element_type *type) {
    uint64_t bits = 0, sign = (uint64_t)1 << (8 * type->bytes - 1);
    memcpy(&bits, bytes, type->bytes);
    return type->category == SIGNED ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;
}

rc_stored_tensor rc_stored_part(const rc_stored_tensor *tensor, int64_t first, int64_t count) {
    int64_t size = (tensor->end - tensor->begin) / rc_max(tensor->elements, 1),
            begin = tensor->begin + first * size;
    return (rc_stored_tensor){tensor->name, tensor->type,        1, {count}, count,
                              begin,        begin + count * size};
}

rc_status rc_safetensors_read(const rc_safetensors *file, const rc_stored_tensor *tensor,
                              double *values, rc_error *err) {
    return rc_safetensors_read_as(file, tensor, RC_FP64, values, err);
}

rc_status rc_safetensors_read_as(const rc_safetensors *file, const rc_stored_tensor *tensor,
                                 rc_dtype dtype, void *values, rc_error *err) {
    enum { PART = 1 << 13 };
    const element_type *type = type_of(tensor);
    if (!type)
        return RC_FAIL(err, RC_INVALID, "%s has dtype %.20s, which ringcheck cannot read",
                       tensor->name, tensor->type);
    double buffer[PART];
    bool placed = fseeko(file->stream, file->data_start + tensor->begin, SEEK_SET) == 0;
    for (int64_t done = 0; done < tensor->elements; done += PART) {
        int64_t part = rc_min(PART, tensor->elements - done);
        if (!placed || fread(buffer, type->bytes, part, file->stream) != (size_t)part)
            return RC_FAIL(err, RC_INVALID, "%s could not be read to its end", tensor->name);
        /* From the end, since the doubles take the place of integers that may be narrower. */
        for (int64_t i = part - 1; type->category != FLOAT && i >= 0; i--)
            buffer[i] = integer_at((const char *)buffer + i * type->bytes, type);
        rc_dtype_convert((char *)values + done * rc_dtype_size(dtype), dtype, buffer,
                         type->category == FLOAT ? type->dtype : RC_FP64, part);
    }
    return RC_OK;
}

rc_status rc_safetensors_load(const rc_safetensors *file, const rc_stored_tensor *tensor,
                              rc_pool *pool, double **values, rc_error *err) {
    if (rc_memory_check((double)tensor->elements * sizeof **values, err) != RC_OK)
        return RC_FAIL(err, RC_UNAVAILABLE, "%s %s", tensor->name, err->message);
    *values = rc_pool_alloc(pool, tensor->elements, sizeof **values);
    return *values ? rc_safetensors_read(file, tensor, *values, err) : RC_OUT_OF_MEMORY(err);
}

typedef struct {
    const char *header;
    const rc_stored_tensor *tensors;
    const void *const *values;
    int count;
} contents;

static int64_t bytes_of(const rc_stored_tensor *tensor) {
    int64_t bytes = type_of(tensor)->bytes;
    for (int64_t axis = 0; axis < tensor->axes; axis++)
        bytes *= tensor->shape[axis];
    return bytes;
}

static void write_contents(FILE *stream, const void *content) {
    const contents *c = content;
    uint64_t length = rc_round_up((int64_t)strlen(c->header), 8);
    fwrite(&length, sizeof length, 1, stream);
    fprintf(stream, "%-*s", (int)length, c->header);
    for (int i = 0; i < c->count; i++)
        fwrite(c->values[i], 1, bytes_of(&c->tensors[i]), stream);
}

rc_status rc_safetensors_write(const char *path, const rc_stored_tensor *tensors,
                               const void *const *values, int count, rc_error *err) {
    json_t *header = json_object();
    json_int_t offset = 0;
    for (int i = 0; i < count; i++) {
        json_t *shape = json_array();
        for (int64_t axis = 0; axis < tensors[i].axes; axis++)
            json_array_append_new(shape, json_integer(tensors[i].shape[axis]));
        json_int_t end = offset + bytes_of(&tensors[i]);
        json_object_set_new(header, tensors[i].name,
                            json_pack("{ss so s[II]}", "dtype", tensors[i].type, "shape", shape,
                                      "data_offsets", offset, end));
        offset = end;
    }
    char *text = json_dumps(header, JSON_COMPACT);
    const contents c = {text, tensors, values, count};
    rc_status status =
        text ? rc_output_write(path, write_contents, &c, err) : RC_OUT_OF_MEMORY(err);
    free(text);
    json_decref(header);
    return status;
}
