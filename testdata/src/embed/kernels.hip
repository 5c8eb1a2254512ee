// One kernel for each way that an argument gets its C type. `main` makes the launches of launch.c through clang's own stubs.
#include "../hip.h"

struct Shape {
    int rows, columns, depth;
};
struct Wide {
    double values[5];
};

__device__ float bias[4];

__global__ void saxpy(float a, const float* x, float* y, int n) { y[n] = a * x[n] + bias[n & 3]; }
__global__ void mixed(char tag, Shape shape, bool flag, double by, short step, Wide wide, long long n, Shape* out) {
    out[n].rows = tag + shape.depth + flag + by + step + wide.values[4];
}
template <typename T> __global__ void scale(T* x, T by) { x[THREAD] *= by; }
__global__ void fill(int* x) { x[THREAD] = 1; }
__global__ void fill(float* x) { x[THREAD] = 1; }
__global__ void idle() {}

// Nothing but the metadata describes this one. -DCOUNT=long makes it another kernel of the same name.
#ifndef COUNT
#define COUNT int
#endif
extern "C" __global__ void untyped(float a, COUNT n, double* out) { out[n] = a; }

extern "C" int setenv(const char*, const char*, int);
#define LAUNCH(sizes, kernel) setenv("STANDIN_SIZES", sizes, 1), kernel<<<dim3(1, 2, 3), dim3(4, 5, 6), 7, (hipStream_t)8>>>

int main() {
    LAUNCH("4 8 8 4", saxpy)(2.5f, (float*)0x1000, (float*)0x2000, -3);
    LAUNCH("1 12 1 8 2 40 8 8", mixed)('t', {1, 2, 3}, true, 0.5, -2, {{1, 2, 3, 4, 5}}, 1ll << 40, (Shape*)0x3000);
    LAUNCH("8 8", scale<double>)((double*)0x4000, 3);
    LAUNCH("8", fill)((int*)0x5000);
    LAUNCH("8", fill)((float*)0x6000);
    LAUNCH("", idle)();
    LAUNCH("4 4 8", untyped)(1.5f, -7, (double*)0x7000);
}
