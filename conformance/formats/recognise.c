#include "conformance/formats/recognise.h"

#include "conformance/io/input.h"
#include "conformance/io/safetensors.h"
#include "reference/problem/tensors.h"

#include <ctype.h>
#include <string.h>

/* A report is known by its start, and is not parsed: a stale one must go even when memory has run
 * out. Spaces are dropped, since a committed file may have been through a formatter. */
typedef struct {
    char text[1 << 16];
} opening;

static opening opening_of(const char *path) {
    opening start;
    FILE *stream = rc_input_open(path);
    size_t length = stream ? fread(start.text, 1, sizeof start.text - 1, stream) : 0, kept = 0;
    if (stream)
        fclose(stream);
    for (size_t i = 0; i < length; i++)
        if (!isspace((unsigned char)start.text[i]))
            start.text[kept++] = start.text[i];
    start.text[kept] = '\0';
    return start;
}

/* Moves past `word`, if the text starts with it. */
static bool take(const char **text, const char *word) {
    bool found = *text && strncmp(*text, word, strlen(word)) == 0;
    *text = found ? *text + strlen(word) : NULL;
    return found;
}

bool rc_file_is_own_json(const char *path, const char *key) {
    const opening start = opening_of(path);
    const char *rest = start.text;
    if (!take(&rest, "{\"format\":"))
        return false;
    rest += strspn(rest, "0123456789");
    return take(&rest, ",\"") && take(&rest, key) && take(&rest, "\":[") &&
           (strcmp(key, "results") != 0 || *rest == ']' || strstr(rest, "\"seconds\":") ||
            strstr(rest, "\"backend\":"));
}

bool rc_file_is_own_junit(const char *path) {
    const opening start = opening_of(path);
    const char *rest = strstr(start.text, "<testsuites");
    rest = rest && *start.text == '<' ? strchr(rest, '>') : NULL;
    /* A report that was merged with others has more suites. */
    return take(&rest, "><testsuitename=\"ringcheck") && !strstr(rest, "<testsuite");
}

/* A user's results in fp64 have the same names and type, but not this order: the safetensors
 * library sorts by name, and `runner` puts lse first. */
bool rc_file_is_own_truth(const char *path) {
    rc_safetensors file;
    rc_error ignored;
    bool own = rc_safetensors_open(path, &file, &ignored) == RC_OK;
    int64_t count = (int64_t)json_object_size(file.header), end = 0;
    own = own && count > RC_LSE - RC_OUT && count <= RC_TENSORS - RC_OUT;
    for (int64_t i = 0; own && i < count; i++) {
        const rc_stored_tensor t = rc_safetensors_find(&file, rc_tensor_table[RC_OUT + i].name);
        own = t.type && strcmp(t.type, rc_stored_type_name(RC_FP64)) == 0 && t.begin == end;
        end = t.end;
    }
    rc_safetensors_close(&file);
    return own;
}
