// OpenCL is the language in which clang writes every argument key.
__attribute__((reqd_work_group_size(64, 1, 1), vec_type_hint(float4)))
kernel void every_key(global const float* restrict in, global volatile int* out, local float* scratch,
                      constant int* table, read_only image2d_t image, sampler_t sampler, char flag) {
    out[0] = in[0] + scratch[0] + table[0] + flag;
}
