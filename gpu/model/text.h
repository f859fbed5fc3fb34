/* Messages for refusals. */
#ifndef RC_GPU_MODEL_TEXT_H
#define RC_GPU_MODEL_TEXT_H

#include <sstream>
#include <string>

namespace rc_model {

/* The parts, one after another. */
template <typename... Parts>
__attribute__((cold, noinline)) std::string text(Parts... parts) {
    std::ostringstream joined;
    (joined << ... << parts);
    return joined.str();
}

} // namespace rc_model

#endif
