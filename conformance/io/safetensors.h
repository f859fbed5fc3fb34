/* The safetensors format: a u64 length, a JSON header of that length, then the tensors' bytes. */
#ifndef RC_IO_SAFETENSORS_H
#define RC_IO_SAFETENSORS_H

#include "reference/base/dtype.h"
#include "reference/base/pool.h"

#include <jansson.h>
#include <stdio.h>

enum { RC_MAX_AXES = 4 };

typedef struct {
    const char *name;
    const char *type; /* as the header spells it; NULL if the file has no such tensor */
    int64_t axes;     /* may exceed RC_MAX_AXES, when only the first are in `shape` */
    int64_t shape[RC_MAX_AXES];
    int64_t elements;
    int64_t begin, end; /* bytes from the start of the data */
} rc_stored_tensor;

typedef struct {
    FILE *stream;
    json_t *header;
    int64_t data_start;
    bool cut_short; /* it did not open because it is shorter than its header says */
} rc_safetensors;

/* Checks the whole header against the file. Messages leave the path to the caller. Close the file
 * after a failure too. */
rc_status rc_safetensors_open(const char *path, rc_safetensors *file, rc_error *err);
void rc_safetensors_close(rc_safetensors *file);

/* Borrows `name`, and from the file. */
rc_stored_tensor rc_safetensors_find(const rc_safetensors *file, const char *name);

/* The name of the tensor after `name`, which this function gave, or the first if that is NULL. NULL
 * at the end. */
const char *rc_safetensors_next(const rc_safetensors *file, const char *name);

/* Booleans are integers. A type that we cannot read is neither. */
bool rc_stored_is_float(const rc_stored_tensor *tensor);
bool rc_stored_is_integer(const rc_stored_tensor *tensor);

/* The dtype of a tensor of floats, and a dtype as a header spells it. */
rc_dtype rc_stored_dtype(const rc_stored_tensor *tensor);
const char *rc_stored_type_name(rc_dtype dtype);

/* Some consecutive elements of a tensor, to be read by themselves. */
rc_stored_tensor rc_stored_part(const rc_stored_tensor *tensor, int64_t first, int64_t count);

/* Reads a tensor of floats, integers or booleans as `elements` doubles. */
rc_status rc_safetensors_read(const rc_safetensors *file, const rc_stored_tensor *tensor,
                              double *values, rc_error *err);

/* The same, as elements of `dtype`. */
rc_status rc_safetensors_read_as(const rc_safetensors *file, const rc_stored_tensor *tensor,
                                 rc_dtype dtype, void *values, rc_error *err);

/* rc_safetensors_read into the pool, unless the tensor would not fit in memory. */
rc_status rc_safetensors_load(const rc_safetensors *file, const rc_stored_tensor *tensor,
                              rc_pool *pool, double **values, rc_error *err);

/* Only the name, type, axes and shape of `tensors` are read. Put wider types first, so that every
 * tensor is aligned. */
rc_status rc_safetensors_write(const char *path, const rc_stored_tensor *tensors,
                               const void *const *values, int count, rc_error *err);

#endif
