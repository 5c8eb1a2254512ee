// A kernel that takes 200 registers, which fit 512 work-items on gfx942 and no more.
#include "../hip.h"

__global__ __launch_bounds__(BLOCK) void hungry(int* out) {
    asm volatile("" ::: "v199");
    *out = 1;
}
