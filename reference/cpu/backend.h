/* The ring on the CPU: every rank in this process, every case, every dtype. */
#ifndef RC_CPU_BACKEND_H
#define RC_CPU_BACKEND_H

#include "reference/engine/backend.h"

extern const rc_backend rc_backend_cpu;

#endif
