/* The HIP runtime's entry points, declared here so that no ROCm header is needed. */
void **__hipRegisterFatBinary(const void *wrapper);
void __hipUnregisterFatBinary(void **module);
void __hipRegisterFunction(void **module, const void *kernel, const char *stub_name, const char *name,
                           int thread_limit, void *, void *, void *, void *, void *);
void __hipRegisterVar(void **module, void *variable, const char *host_name, const char *name,
                      int is_extern, size_t size, int is_constant, int is_global);
int __hipPushCallConfiguration(gfxbin_dim3 grid, gfxbin_dim3 block, size_t shared_bytes, void *stream);
int __hipPopCallConfiguration(gfxbin_dim3 *grid, gfxbin_dim3 *block, size_t *shared_bytes, void **stream);
int hipLaunchKernel(const void *kernel, gfxbin_dim3 grid, gfxbin_dim3 block, void **arguments,
                    size_t shared_bytes, void *stream);
int atexit(void (*function)(void));
