#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef GFXBIN_TYPES
#define GFXBIN_TYPES

#ifdef __cplusplus
#define GFXBIN_ASSERT(holds) static_assert(holds, "this layout is not the kernel's")
#else
#define GFXBIN_ASSERT(holds) _Static_assert(holds, "this layout is not the kernel's")
#endif

/* For arguments whose type the code object does not state. Pass (gfxbin_b32){.f32 = 1.5f}. */
typedef union { uint8_t u8; int8_t i8; } gfxbin_b8;
typedef union { uint16_t u16; int16_t i16; } gfxbin_b16;
typedef union { uint32_t u32; int32_t i32; float f32; } gfxbin_b32;
typedef union { uint64_t u64; int64_t i64; double f64; const void *pointer; } gfxbin_b64;

/* What <<<...>>> holds. `grid` counts blocks, and `stream` is a hipStream_t. */
typedef struct { uint32_t x, y, z; } gfxbin_dim3;
typedef struct { gfxbin_dim3 grid, block; size_t shared_bytes; void *stream; } gfxbin_launch;

/* The runtime knows a kernel by the address of one of these. */
typedef void (*gfxbin_kernel)(void);

typedef struct { uint32_t magic, version; const void *bundle, *unused; } gfxbin_wrapper;

#endif
