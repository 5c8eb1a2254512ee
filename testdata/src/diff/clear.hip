#include "../hip.h"

// With -fgpu-rdc its name gets a hash of the compilation unit.
static __global__ void clear(float* x) { x[THREAD] = 0; }
void launch_clear(float* x) { clear<<<1, 64>>>(x); }
