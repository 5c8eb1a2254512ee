// One target region, for GCC's offloading.
int main(void) {
    int squares[64];
#pragma omp target teams distribute parallel for map(from : squares)
    for (int i = 0; i < 64; i++) squares[i] = i * i;
    return squares[0];
}
