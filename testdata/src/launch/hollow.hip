// An instance for another GPU, of which the compiler has left only a prologue that touches memory.
#include "../hip.h"

#ifdef __HIP_DEVICE_COMPILE__
constexpr int lanes = 32;
#else
constexpr int lanes = 64;
#endif

template <int width> __global__ void scan(int*) {
    asm volatile("global_prefetch_b8 v0, s[0:1]");
    __builtin_unreachable();
}
void launch(int* values) { scan<lanes><<<1, 64>>>(values); }
