/* Messages for refusals. */
#ifndef RC_GPU_MODEL_TEXT_H
#define RC_GPU_MODEL_TEXT_H

#include "gpu/model/site.h"

#include <cstring>
#include <sstream>
#include <string>

namespace rc_model {

inline std::ostream &operator<<(std::ostream &stream, Site site) {
    const char *slash = strrchr(site.file, '/');
    return site.line ? stream << (slash ? slash + 1 : site.file) << ":" << site.line
                     : stream << site.file;
}

/* The parts, one after another. */
template <typename... Parts>
__attribute__((cold, noinline)) std::string text(Parts... parts) {
    std::ostringstream joined;
    (joined << ... << parts);
    return joined.str();
}

} // namespace rc_model

#endif
