/* The files that a run has one of for each rank. */
#ifndef RC_PROTOCOL_RANK_FILES_H
#define RC_PROTOCOL_RANK_FILES_H

#include "conformance/io/paths.h"

typedef enum { RC_FILE_IN, RC_FILE_OUT, RC_FILE_REFUSED, RC_FILE_ERROR } rc_rank_file;

rc_path rc_path_of_rank(const char *run, rc_rank_file file, int64_t rank);

#endif
