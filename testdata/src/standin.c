/* A stand-in for the HIP runtime that needs no GPU. It prints one line for each call:
 *
 *   wrapper MAGIC VERSION INDEX HEAD   HEAD is the first 32 bytes behind the pointer, in hex
 *   kernel WRAPPER NAME                WRAPPER counts the `wrapper` lines from 0
 *   variable WRAPPER NAME SIZE
 *   configuration X Y Z X Y Z SHARED STREAM   the grid and block of the next launch
 *   launch NAME BYTES...               one word of hex for each argument
 *
 * Like the real runtime, it cannot tell how many arguments a launch has, or their sizes. Give them
 * in STANDIN_SIZES, as in "8 4 4". Set STANDIN_SAVE to a directory to get each plain or compressed
 * bundle as WRAPPER.bundle, read through its wrapper.
 *
 *   cc -shared -fPIC standin.c -o libstandin.so       to link a program against
 *   cc -DSTANDIN_MAIN -rdynamic standin.c -o standin  `standin LIBRARY...` loads each library
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { uint32_t x, y, z; } dim3;
typedef struct { uint32_t magic, version; const unsigned char *data; uint64_t index; } wrapper;
typedef struct kernel { const void *handle; const char *name; struct kernel *next; } kernel;
typedef struct { dim3 grid, block; size_t shared; void *stream; } configuration;

static configuration pushed;
static kernel *kernels;
static long wrapper_count;

static void print_hex(const void *bytes, size_t size) {
    putchar(' ');
    for (size_t i = 0; i < size; i++) printf("%02x", ((const unsigned char *)bytes)[i]);
}

static uint64_t integer(const unsigned char *at, size_t size) {
    uint64_t value = 0;
    memcpy(&value, at, size);
    return value;
}

/* The length of a bundle, or 0 for anything else. */
static uint64_t bundle_size(const unsigned char *data) {
    if (memcmp(data, "CCOB", 4) == 0) return integer(data + 8, data[4] == 3 ? 8 : 4);
    if (memcmp(data, "__CLANG_OFFLOAD_BUNDLE__", 24) != 0) return 0;
    uint64_t end = 0;
    const unsigned char *entry = data + 32;
    for (uint64_t left = integer(data + 24, 8); left > 0; left--) {
        uint64_t entry_end = integer(entry, 8) + integer(entry + 8, 8);
        if (entry_end > end) end = entry_end;
        entry += 24 + integer(entry + 16, 8);
    }
    return end;
}

static void save(const char *directory, const unsigned char *data) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%ld.bundle", directory, wrapper_count);
    FILE *file = fopen(path, "wb");
    size_t size = bundle_size(data);
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0) {
        perror(path);
        exit(1);
    }
}

long *__hipRegisterFatBinary(const wrapper *record) {
    printf("wrapper %08x %u %u", record->magic, record->version, (uint32_t)record->index);
    print_hex(record->data, 32);
    putchar('\n');
    const char *directory = getenv("STANDIN_SAVE");
    if (directory) save(directory, record->data);
    long *module = malloc(sizeof *module);
    *module = wrapper_count++;
    return module;
}

void __hipUnregisterFatBinary(long *module) { free(module); }

void __hipRegisterFunction(long *module, const void *handle, const char *stub_name, const char *name) {
    printf("kernel %ld %s\n", *module, name);
    kernel *added = malloc(sizeof *added);
    *added = (kernel){handle, name, kernels};
    kernels = added;
}

void __hipRegisterVar(long *module, void *host, const char *name, const char *again, int external, size_t size) {
    printf("variable %ld %s %zu\n", *module, name, size);
}

void __hipRegisterManagedVar(long *module, void **pointer, void *initial, const char *name, size_t size) {
    printf("variable %ld %s %zu\n", *module, name, size);
    *pointer = initial;
}

/* The new driver refers to these even where there is nothing to register. */
void __hipRegisterSurface(void) {}
void __hipRegisterTexture(void) {}

int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream) {
    pushed = (configuration){grid, block, shared, stream};
    return 0;
}

int __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **stream) {
    *grid = pushed.grid;
    *block = pushed.block;
    *shared = pushed.shared;
    *stream = pushed.stream;
    return 0;
}

int hipLaunchKernel(const void *handle, dim3 grid, dim3 block, void **arguments, size_t shared, void *stream) {
    const kernel *found = kernels;
    while (found && found->handle != handle) found = found->next;
    if (!found) return 98; /* hipErrorInvalidDeviceFunction */
    printf("configuration %u %u %u %u %u %u %zu %zx\n", grid.x, grid.y, grid.z, block.x, block.y, block.z, shared,
           (size_t)stream);
    printf("launch %s", found->name);
    char *sizes = getenv("STANDIN_SIZES");
    for (size_t size; sizes && (size = strtoul(sizes, &sizes, 10)) > 0;) print_hex(*arguments++, size);
    putchar('\n');
    return 0;
}

int hipMalloc(void **pointer, size_t size) {
    *pointer = (void *)0x1000;
    return 0;
}

int hipDeviceSynchronize(void) { return 0; }

#ifdef STANDIN_MAIN
#include <dlfcn.h>

int main(int count, char **libraries) {
    for (int i = 1; i < count; i++) {
        if (!dlopen(libraries[i], RTLD_LAZY)) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
    }
    /* Destructors may call into a runtime that is not there. */
    _Exit(fflush(stdout) != 0);
}
#endif
