#ifdef CUDA
// What nvcc leaves in a library, as far as a reader of section names can tell.
__attribute__((used, section(".nv_fatbin"))) static const unsigned fatbin[4] = {0xba55ed50, 0x100001};
#endif

int answer(void) { return 42; }
