// One hand-written kernel around `body.s`. Its arguments are 8 bytes at 0, 8 at 16 and 4 at 24.
.text
.globl k
.protected k
.type k,@function
.p2align 8
k:
.include "body.s"
    s_endpgm
.size k, .-k

.rodata
.p2align 6
.amdhsa_kernel k
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 28
    .amdhsa_next_free_vgpr 16
    .amdhsa_next_free_sgpr 16
#ifdef ACCUM_OFFSET
    .amdhsa_accum_offset ACCUM_OFFSET
#endif
.end_amdhsa_kernel

.amdgpu_metadata
{amdhsa.version: [1, 2], amdhsa.kernels: [{.name: k, .symbol: k.kd, .kernarg_segment_size: 28, .kernarg_segment_align: 8,
 .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: WAVE, .sgpr_count: 16,
 .vgpr_count: 16, .max_flat_workgroup_size: 256, .args: [
 {.offset: 0, .size: 8, .value_kind: by_value, .name: out}, {.offset: 16, .size: 8, .value_kind: by_value, .name: stride},
 {.offset: 24, .size: 4, .value_kind: by_value, .name: count}]}]}
.end_amdgpu_metadata
