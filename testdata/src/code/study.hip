// Kernels to study: loops, a call, scratch, and two that are stubs on RDNA 3. EDITED changes two; MOVED only moves them.
#include "../hip.h"

#ifdef MOVED
__device__ int table[1000] = {1};
__attribute__((noinline)) __device__ int look_up(int at) { return table[at]; }
extern "C" __global__ void first(int* out) { *out = look_up(*out); }
#endif

__device__ float bias = 1;

__attribute__((noinline)) __device__ float shifted(float x) {
#ifdef EDITED
    return x * x - bias;
#else
    return x + bias;
#endif
}

__attribute__((noinline)) __device__ void unsupported() { __builtin_trap(); }

extern "C" __global__ void calls(float* out) { *out = shifted(*out); }

__global__ void sum(float* out, const float* in, int count) {
    float total = 0;
#ifdef EDITED
    float kept[200];
#endif
#pragma nounroll
    for (int i = 0; i < count; i++) {
        total += in[i * 64 + __builtin_amdgcn_workitem_id_x()];
#ifdef EDITED
        kept[i & 127] = total;
#endif
    }
#ifdef EDITED
    total += kept[count & 63];
#endif
    out[__builtin_amdgcn_workitem_id_x()] = total;
}

extern "C" __global__ void nested(volatile int* out, int rows, int columns) {
#pragma nounroll
    for (int row = 0; row < rows; row++)
#pragma nounroll
        for (int column = 0; column < columns; column++) out[row] = column;
}

extern "C" __global__ void attend(float* out) {
#ifdef __GFX11__
    unsupported();
#else
    *out *= 2;
#endif
}

extern "C" __global__ void tuned(float* out) {
#ifndef __GFX11__
    *out = 1;
#endif
}
