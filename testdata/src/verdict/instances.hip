// One instance for each tuned GPU. The others have no body, and a name that the host does not register.
#include "../hip.h"

#if defined(__GFX11__) || defined(__GFX12__)
constexpr int lanes = 32;
#else
constexpr int lanes = 64;
#endif

template <int tuned_for, int width> __global__ void scan(int* values) {
    if constexpr (tuned_for == lanes) {
        values[THREAD] += width;
    } else {
        __builtin_unreachable();
    }
}

#ifdef __HIP_DEVICE_COMPILE__
#define WIDTH(on_host) lanes
#else
#define WIDTH(on_host) on_host
#endif

void run(int* values, bool is_wide) {
    if (is_wide) {
        scan<64, WIDTH(64)><<<1, 64>>>(values);
    } else {
        scan<32, WIDTH(32)><<<1, 32>>>(values);
    }
}
