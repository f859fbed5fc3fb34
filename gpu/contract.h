/* The C interfaces that this folder implements and uses, for its C++ sources. */
#ifndef RC_GPU_CONTRACT_H
#define RC_GPU_CONTRACT_H

extern "C" {
#include "gpu/backends.h"
#include "reference/base/integer.h"
#include "reference/base/pool.h"
#include "reference/base/vector.h"
#include "reference/cpu/nans.h"
#include "reference/engine/in_process.h"
#include "reference/engine/rank.h"
#include "reference/problem/mask.h"
}

#endif
