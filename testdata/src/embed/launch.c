/* Makes the launches of kernels.hip through the code that `gfxbin embed` writes. It is both C and C++. */
#include "demo.h"

#include <stdlib.h>
#include <string.h>

/* The offsets that the C++ declaration of `mixed` implies. */
GFXBIN_ASSERT(offsetof(demo_args_mixed, arg1) == 4 && offsetof(demo_args_mixed, arg3) == 24);
GFXBIN_ASSERT(offsetof(demo_args_mixed, arg5) == 40 && sizeof(demo_args_mixed) == 96);

static gfxbin_launch with(const char *sizes) {
    gfxbin_launch launch = {{1, 2, 3}, {4, 5, 6}, 7, (void *)8};
    setenv("STANDIN_SIZES", sizes, 1);
    return launch;
}

int main(void) {
    const int dimensions[] = {1, 2, 3};
    const double values[] = {1, 2, 3, 4, 5};
    demo_bytes12 shape;
    demo_bytes40 wide;
    gfxbin_b32 a, n;
    memcpy(&shape, dimensions, sizeof shape);
    memcpy(&wide, values, sizeof wide);
    a.f32 = 1.5f;
    n.i32 = -7;
    return demo_launch_saxpy(with("4 8 8 4"), 2.5f, (const float *)0x1000, (float *)0x2000, -3) ||
           demo_launch_mixed(with("1 12 1 8 2 40 8 8"), 't', shape, true, 0.5, -2, wide, 1ll << 40, (void *)0x3000) ||
           demo_launch_scale_double(with("8 8"), (double *)0x4000, 3) ||
           demo_launch_fill_int(with("8"), (int32_t *)0x5000) ||
           demo_launch_fill_float(with("8"), (float *)0x6000) ||
           demo_launch_idle(with("")) ||
           demo_launch_untyped(with("4 4 8"), a, n, (void *)0x7000);
}
