/* Known answers for the primitives, from one source for the hardware and the model. */
#ifndef RC_GPU_TESTS_PRIMITIVES_ANSWERS_H
#define RC_GPU_TESTS_PRIMITIVES_ANSWERS_H

/* These print a line for each primitive, and return how many disagree. */
namespace rc_cuda {
int check_primitives();
}
namespace rc_model {
int check_primitives();
}

#endif
