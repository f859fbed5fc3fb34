#include "gpu/model/fiber.h"

#include <cstring>
#include <sys/mman.h>

#ifdef RC_ASAN
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#endif

/* A new fiber's stack holds a frame as the switch would leave it, which returns to the launcher.
 * That calls the function in one saved register with the argument in another. */
#if defined(__x86_64__)
enum { FRAME_WORDS = 7, FUNCTION_WORD = 0, ARGUMENT_WORD = 1, RETURN_WORD = 6 };
asm(R"(
    .pushsection .text
    .globl rc_model_switch_stacks, rc_model_launch_fiber
    .p2align 4
rc_model_switch_stacks:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
rc_model_launch_fiber:
    mov %r14, %rdi
    call *%r15
    .popsection
)");
#elif defined(__aarch64__)
enum { FRAME_WORDS = 20, FUNCTION_WORD = 0, ARGUMENT_WORD = 1, RETURN_WORD = 11 };
asm(R"(
    .pushsection .text
    .globl rc_model_switch_stacks, rc_model_launch_fiber
    .p2align 4
rc_model_switch_stacks:
    sub sp, sp, #160
    stp x19, x20, [sp, #0];  stp x21, x22, [sp, #16]; stp x23, x24, [sp, #32]
    stp x25, x26, [sp, #48]; stp x27, x28, [sp, #64]; stp x29, x30, [sp, #80]
    stp d8, d9, [sp, #96];    stp d10, d11, [sp, #112]
    stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]
    mov x2, sp
    str x2, [x0]
    mov sp, x1
    ldp x19, x20, [sp, #0];  ldp x21, x22, [sp, #16]; ldp x23, x24, [sp, #32]
    ldp x25, x26, [sp, #48]; ldp x27, x28, [sp, #64]; ldp x29, x30, [sp, #80]
    ldp d8, d9, [sp, #96];    ldp d10, d11, [sp, #112]
    ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]
    add sp, sp, #160
    ret
rc_model_launch_fiber:
    mov x0, x20
    blr x19
    .popsection
)");
#else
#error "The model's fibers need x86-64 or AArch64."
#endif

extern "C" void rc_model_launch_fiber();

namespace rc_model {
namespace {

/* The guard is whole pages of every size in use. The step is an odd number of cache lines. */
constexpr size_t GUARD = 64 << 10, STACK = 128 << 10, COLOURS = 32, COLOUR_STEP = 832;

} // namespace

#ifdef RC_ASAN
static thread_local Fiber *departed;

void Fiber::announce_departure(Fiber &to) {
    departed = this;
    __sanitizer_start_switch_fiber(&fake_stack, to.bottom, to.size);
}

/* This is also how the bounds of the host thread's stack become known. */
void Fiber::announce_arrival() {
    __sanitizer_finish_switch_fiber(fake_stack, &departed->bottom, &departed->size);
}
#endif

void Fiber::begin(Fiber *fiber) {
#ifdef RC_ASAN
    fiber->announce_arrival();
#endif
    fiber->entry();
}

/* ASan would go on guarding the locals of frames that never returned. */
void Fiber::forget_frames() {
#ifdef RC_ASAN
    if (mapping && pointer)
        __asan_unpoison_memory_region(pointer, mapping + GUARD + STACK - (char *)pointer);
#endif
}

Fiber::~Fiber() {
    forget_frames();
    if (mapping)
        munmap(mapping, GUARD + STACK);
}

bool Fiber::restart(void (*function)(), int colour) {
    if (!mapping) {
        void *fresh = mmap(nullptr, GUARD + STACK, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (fresh == MAP_FAILED)
            return false;
        mapping = (char *)fresh;
        mprotect(mapping, GUARD, PROT_NONE);
        bottom = mapping + GUARD;
        size = STACK;
    }
    forget_frames();
    entry = function;
    void *frame[FRAME_WORDS] = {};
    frame[FUNCTION_WORD] = (void *)begin;
    frame[ARGUMENT_WORD] = this;
    frame[RETURN_WORD] = (void *)rc_model_launch_fiber;
    pointer = mapping + GUARD + STACK - colour % COLOURS * COLOUR_STEP - sizeof frame;
    memcpy(pointer, frame, sizeof frame);
    return true;
}

} // namespace rc_model
