#include "../hip.h"

__device__ float bias[4];

__global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = GROUP * 256 + THREAD;
    if (i < n) y[i] = a * x[i] + y[i] + bias[i & 3];
}

template <typename T> __global__ void scale(T* x, T by) { x[THREAD] *= by; }
template __global__ void scale(float*, float);
template __global__ void scale(double*, double);
