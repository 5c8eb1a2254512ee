// Kernels and variables that agree between host and device. Each macro below plants one fault.
#include "../hip.h"

#ifdef __HIP_DEVICE_COMPILE__
#define DEVICE_PASS 1
#else
#define DEVICE_PASS 0
#endif
#ifdef __gfx1100__
#define WAVE32 1
#else
#define WAVE32 0
#endif

template <class T, int Wave> __global__ void fwd(T* out) {}
void launch_fwd(float* out) { fwd<float, TEMPLATE_ARGUMENT && WAVE32 ? 32 : 64><<<1, 64>>>(out); }

#if TYPEDEF && DEVICE_PASS
typedef int Index;
#else
typedef unsigned Index;
#endif
__global__ void gather(float* out, Index at) {}

template <class Body> __global__ void each(Body body) {}
inline void apply() {
#if LAMBDA && DEVICE_PASS
    [] {}();
#endif
    each<<<1, 64>>>([] {});
}
void launch_each() { apply(); }

// Too large for registers, so the stub does not show that the host's closure is the larger.
void capture(double second) {
    double first[4] = {};
    auto body = [=] {
#if CAPTURE && !DEVICE_PASS
        (void)second;
#endif
        return first[0];
    };
    each<<<1, 64>>>(body);
}

#if !(KERNEL_MISSING && WAVE32)
__global__ void matrix_multiply(float* out) {}
#endif

extern "C" __global__ void fill(float* out, float value
#if ARG_COUNT && DEVICE_PASS
                                , int count
#endif
) {}

struct Params {
    float scale;
#if ARG_LAYOUT && DEVICE_PASS
    int columns, rows;
#else
    int rows, columns;
#endif
#if ARG_SIZE && !DEVICE_PASS
    int calls;
#endif
};
__global__ void scale(float* out, Params params) {}
__global__ void shift(Params params, float* out) {}
void prepare(Params& params) {}

#if LONG_DOUBLE
__global__ void integrate(long double step) {}
#else
__global__ void integrate(double step) {}
#endif

// No host passes this in registers, and nothing launches the kernel, so only debug information gives its size.
struct Tile {
    float lanes[WAVE_SIZE && WAVE32 ? 32 : 64];
#if HIDDEN_SIZE && !DEVICE_PASS
    int uses;
#endif
};
__global__ void reduce(Tile tile) {}
void prepare(Tile& tile) {}

__device__ int table[VARIABLE_SIZE && DEVICE_PASS ? 8 : 4];
__attribute__((managed)) int counters[VARIABLE_SIZE && DEVICE_PASS ? 3 : 2];
#if !(VARIABLE_MISSING && WAVE32)
__device__ float bias;
#endif
