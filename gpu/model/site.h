/* Where in a kernel's source a primitive is called. */
#ifndef RC_GPU_MODEL_SITE_H
#define RC_GPU_MODEL_SITE_H

namespace rc_model {

struct Site {
    const char *file;
    int line;

    bool operator!=(Site other) const {
        return line != other.line || file != other.file;
    }
};

/* As a default argument, the caller's site. */
inline Site here(const char *file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
}

} // namespace rc_model

#endif
