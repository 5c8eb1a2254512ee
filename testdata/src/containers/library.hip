#include "../hip.h"

extern __device__ float scale_factor;
extern __shared__ float dynamic[];
__device__ float helper(float);

__global__ void apply(float* x) { x[THREAD] = helper(dynamic[THREAD]) * scale_factor; }
