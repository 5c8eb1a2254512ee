// A sound kernel, as a person writes one. Defining any of these plants one fault.
#ifndef ENTRY_PADDING
#define ENTRY_PADDING
#endif
#ifndef BODY
#define BODY
#endif
#ifndef DIRECTIVE
#define DIRECTIVE .amdhsa_kernarg_size 12
#endif
#ifndef SYMBOL
#define SYMBOL fill.kd
#endif
#ifndef LDS
#define LDS 256
#endif
#ifndef STATED_LDS
#define STATED_LDS LDS
#endif
#ifndef STATED_SCRATCH
#define STATED_SCRATCH 0
#endif
#ifndef STATED_WAVE
#define STATED_WAVE 64
#endif
#ifndef STATED_VGPRS
#define STATED_VGPRS 4
#endif
#ifndef STATED_SGPRS
#define STATED_SGPRS 14
#endif
#ifndef SEGMENT
#define SEGMENT 12
#endif
#ifndef SECOND_OFFSET
#define SECOND_OFFSET 8
#endif
#ifndef SECOND_KIND
#define SECOND_KIND by_value
#endif
#ifndef GROUP_SIZE
#define GROUP_SIZE 256
#endif
#ifndef KERNEL_KEY
#define KERNEL_KEY
#endif
#ifndef TOP_KEY
#define TOP_KEY
#endif

    .text
    .globl fill
    .protected fill
    .type fill, @function
    .p2align 8
    ENTRY_PADDING
fill:
    BODY
    s_endpgm

    .rodata
    .p2align 6
    .amdhsa_kernel fill
        .amdhsa_group_segment_fixed_size LDS
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_next_free_vgpr 4
        .amdhsa_next_free_sgpr 8
        DIRECTIVE
    .end_amdhsa_kernel

#define KERNEL {                                                                          \
    .name: fill, .symbol: SYMBOL, .kernarg_segment_size: SEGMENT, .kernarg_segment_align: 8, \
    .group_segment_fixed_size: STATED_LDS, .private_segment_fixed_size: STATED_SCRATCH,   \
    .wavefront_size: STATED_WAVE, .sgpr_count: STATED_SGPRS, .vgpr_count: STATED_VGPRS,   \
    .max_flat_workgroup_size: GROUP_SIZE, KERNEL_KEY                                      \
    .args: [{.offset: 0, .size: 8, .value_kind: global_buffer},                           \
            {.offset: SECOND_OFFSET, .size: 4, .value_kind: SECOND_KIND}]}

    .amdgpu_metadata
#ifdef LISTED_TWICE
{amdhsa.version: [1, 2], TOP_KEY amdhsa.kernels: [KERNEL, KERNEL]}
#else
{amdhsa.version: [1, 2], TOP_KEY amdhsa.kernels: [KERNEL]}
#endif
    .end_amdgpu_metadata
