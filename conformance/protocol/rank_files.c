#include "conformance/protocol/rank_files.h"

#include <inttypes.h>

rc_path rc_path_of_rank(const char *run, rc_rank_file file, int64_t rank) {
    static const char *const stems[] = {"in", "out", "refused", "error"};
    return rc_path_of("%s/%s.%" PRId64 ".%s", run, stems[file], rank,
                      file <= RC_FILE_OUT ? "safetensors" : "txt");
}
