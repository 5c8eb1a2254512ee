// Two releases of one library: -DNEW makes each kind of change that `diff` reports.
#include "../hip.h"

#ifdef NEW
#define BY_RELEASE(old, new) new
#else
#define BY_RELEASE(old, new) old
#endif

struct Params {
    float scale;
    int count;
    BY_RELEASE(, long stride;)
};
__global__ void apply(float* x, Params params) { x[params.count] *= params.scale; }

// All values are live at once, and the new release has too few registers for them.
template <int N> __global__ BY_RELEASE(, __attribute__((amdgpu_num_vgpr(24)))) void reverse(volatile float* x) {
    float values[N];
#pragma unroll
    for (int i = 0; i < N; i++) values[i] = x[THREAD + i];
#pragma unroll
    for (int i = 0; i < N; i++) x[THREAD + i] = values[N - 1 - i];
}
template __global__ void reverse<28>(volatile float*);
template __global__ void reverse<32>(volatile float*);

__global__ __launch_bounds__(256) void stage(float* x) {
    __shared__ float tile[BY_RELEASE(256, 12288)];
    tile[THREAD] = x[THREAD];
    __builtin_amdgcn_s_barrier();
    x[THREAD] = tile[255 - THREAD];
}

__global__ void fill(int* x, BY_RELEASE(int, unsigned) value) { x[THREAD] = value; }

__global__ void BY_RELEASE(legacy, fused)(float* x) { x[THREAD] += 1; }
