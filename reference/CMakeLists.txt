add_library(rc_reference STATIC status.c pool.c case.c tensors.c)
