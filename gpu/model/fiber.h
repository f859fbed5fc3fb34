/* Fibers: stacks that one host thread switches between, saving registers and nothing else. */
#ifndef RC_GPU_MODEL_FIBER_H
#define RC_GPU_MODEL_FIBER_H

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define RC_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define RC_ASAN
#endif
#endif

/* Saves the caller's registers on its stack and that stack in *from, and resumes `to`. */
extern "C" void rc_model_switch_stacks(void **from, void *to);

namespace rc_model {

/* A fiber that was never started stands for the host thread's own stack. */
class Fiber {
    void *pointer = nullptr; /* of its stack, while it is suspended */
    char *mapping = nullptr;
    const void *bottom = nullptr;
    size_t size = 0;
    void (*entry)() = nullptr;
    void *fake_stack = nullptr; /* ASan's */

    static void begin(Fiber *fiber);
    void forget_frames();
    void announce_departure(Fiber &to);
    void announce_arrival();

  public:
    Fiber() = default;
    Fiber(const Fiber &) = delete;
    Fiber &operator=(const Fiber &) = delete;
    ~Fiber();

    /* Drops whatever it was doing: the next switch to it calls `function`, which must not return.
     * Fibers that run in turn should differ in `colour`, which spreads them over the cache. False
     * if there is no memory for the stack. */
    bool restart(void (*function)(), int colour);

    /* Only for the fiber that is running. */
    void switch_to(Fiber &to) {
#ifdef RC_ASAN
        announce_departure(to);
#endif
        rc_model_switch_stacks(&pointer, to.pointer);
#ifdef RC_ASAN
        announce_arrival();
#endif
    }
};

} // namespace rc_model

#endif
