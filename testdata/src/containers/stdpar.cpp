// With --hipstdpar every function is compiled for the GPU too, and only those that a kernel reaches are kept.
#include "../hip.h"

int host_only(int leaf) {
    asm volatile("cpuid" : "+a"(leaf) : "D"(leaf));
    return leaf;
}

int twice(int x) { return 2 * x; }

__global__ void apply(int* x) { *x = twice(*x); }
