#include "reference/cpu/kernel.h"

typedef double real;
#define REAL_DTYPE RC_FP64
#define REAL_PRODUCT rc_blas_product_f64
#define REAL_EXP rc_vector_exp_f64
#define REAL_CAP rc_vector_cap_f64
#define REAL_KERNEL rc_cpu_kernel_f64

#include "reference/cpu/kernel_template.h"
