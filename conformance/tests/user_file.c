#include "conformance/tests/user_file.h"

#include "reference/tests/check.h"

#include <unistd.h>

enum { MOST_TENSORS = 24 };

static void *parse_tensor(char *text, rc_stored_tensor *t, rc_pool *pool) {
    char *rest;
    *t = (rc_stored_tensor){strtok_r(text, " ", &rest), .elements = 1};
    t->type = strtok_r(NULL, " ", &rest);
    for (char *shape = strtok_r(NULL, " ", &rest) + 1; *shape && *shape != ']'; shape++)
        t->elements *= t->shape[t->axes++] = strtol(shape, &shape, 10);
    size_t size =
        strcmp(t->type, "BOOL") == 0 ? 1 : strtoul(t->type + strspn(t->type, "BFIU"), NULL, 10) / 8;
    char *values = rc_pool_zeros(pool, t->elements, size), *word;
    for (int64_t i = 0; (word = strtok_r(NULL, " ", &rest)); i++) {
        require(i < t->elements, "%s has too many values", t->name);
        double number = strtod(word, NULL);
        int64_t integer = strtoll(word, NULL, 10);
        if (rc_stored_is_float(t))
            rc_dtype_convert(values + i * size, rc_stored_dtype(t), &number, RC_FP64, 1);
        else
            memcpy(values + i * size, &integer, size);
    }
    return values;
}

static void write_file(const char *path, const char *text) {
    rc_pool pool = {0};
    rc_error err;
    rc_stored_tensor tensors[MOST_TENSORS];
    const void *values[MOST_TENSORS];
    int count = 0;
    char *copy = strdup(text), *rest;
    for (char *one = strtok_r(copy, ";", &rest); one; one = strtok_r(NULL, ";", &rest))
        if (one[strspn(one, " ")]) {
            values[count] = parse_tensor(one, &tensors[count], &pool);
            count++;
        }
    require_ok(rc_safetensors_write(path, tensors, values, count, &err));
    free(copy);
    rc_pool_free(&pool);
}

rc_status read_call(user_call call, rc_pool *pool, rc_user_tensors *user, rc_error *err) {
    static char in[32], got[32];
    snprintf(in, sizeof in, "%d.in", (int)getpid());
    snprintf(got, sizeof got, call.got == call.in ? "./%d.in" : "%d.got", (int)getpid());
    write_file(in, call.in);
    if (call.got && call.got != call.in)
        write_file(got, call.got);
    const rc_user_request request = {in,
                                     call.got ? got : NULL,
                                     call.axes,
                                     call.names,
                                     call.ignore,
                                     call.forward_only,
                                     json_loads(call.keys ? call.keys : "{}", 0, NULL)};
    rc_status status = rc_user_tensors_read(&request, pool, user, err);
    json_decref(request.keys);
    unlink(in);
    unlink(got);
    return status;
}

void require_refusal(user_call call, const char *words) {
    rc_pool pool = {0};
    rc_error err;
    rc_user_tensors user;
    require(read_call(call, &pool, &user, &err) == RC_INVALID, "not refused: %s | %s", call.in,
            call.got ? call.got : "");
    require_text(err.message, words);
    rc_pool_free(&pool);
}

void require_taken(user_call call, const char *words) {
    rc_pool pool = {0};
    rc_error err;
    rc_user_tensors user;
    require(read_call(call, &pool, &user, &err) == RC_OK, "%s: %s", call.in, err.message);
    const rc_note *note = user.notes.first;
    while (words && note && !strstr(note->text, words))
        note = note->next;
    require(!words || note, "no note has \"%s\": %s", words, call.in);
    rc_pool_free(&pool);
}
