#include "../hip.h"

__attribute__((managed)) int counter;
__global__ void count() { counter++; }
