#include "reference/cpu/kernel.h"

typedef float real;
#define REAL_DTYPE RC_FP32
#define REAL_PRODUCT rc_blas_product_f32
#define REAL_EXP rc_vector_exp_f32
#define REAL_CAP rc_vector_cap_f32
#define REAL_KERNEL rc_cpu_kernel_f32

#include "reference/cpu/kernel_template.h"
