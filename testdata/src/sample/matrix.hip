#include "../hip.h"

struct Shape {
    int rows, columns;
    long stride;
};

template <int Tile> __global__ __launch_bounds__(256) void transpose(const float* in, float* out, Shape shape) {
    __shared__ float tile[Tile][Tile];
    int row = THREAD / Tile, column = THREAD % Tile;
    tile[row][column] = in[row * shape.stride + column];
    __builtin_amdgcn_s_barrier();
    out[row * shape.rows + column] = tile[column][row];
}
template __global__ void transpose<64>(const float*, float*, Shape);
