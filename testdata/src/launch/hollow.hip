// Kernels that have another name on gfx1250, where the program does not launch them.
#include "../hip.h"

#ifdef __gfx1250__
constexpr int lanes = 32;
#else
constexpr int lanes = 64;
#endif

// Of an instance for another GPU, the compiler leaves only a prologue, which may touch memory.
template <int width> __global__ void scan(int* values) {
    if constexpr (width == 64) {
        values[THREAD] += 1;
    } else {
        asm volatile("global_prefetch_b8 v0, s[0:1]");
        __builtin_unreachable();
    }
}

// A placeholder with no body stands where the wave is too narrow.
template <int width> __global__ void reduce(int* values) {
    if constexpr (width == 64) values[THREAD] += 2;
}

void launch(int* values) {
    scan<lanes><<<1, 64>>>(values);
    reduce<lanes><<<1, 64>>>(values);
}
