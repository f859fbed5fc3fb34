/* The C interfaces that this folder implements and uses, for its C++ sources. */
#ifndef RC_GPU_CONTRACT_H
#define RC_GPU_CONTRACT_H

extern "C" {
#include "gpu/backends.h"
#include "reference/cpu/nans.h"
#include "reference/integer.h"
#include "reference/pool.h"
#include "reference/ring/in_process.h"
#include "reference/ring/mask.h"
#include "reference/ring/rank.h"
#include "reference/vector.h"
}

#endif
