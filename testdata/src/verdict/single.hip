// A library of one kernel, which is named by KERNEL.
#include "../hip.h"

__global__ void KERNEL(int* out) { out[THREAD] = 1; }
