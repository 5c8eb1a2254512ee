// Arguments whose size only a launch shows. Each kind comes three times: in agreement, larger on the host, and larger on the device.
#include "../hip.h"

#ifdef __HIP_DEVICE_COMPILE__
#define ON_HOST(...)
#define ON_DEVICE(...) __VA_ARGS__
#else
#define ON_HOST(...) __VA_ARGS__
#define ON_DEVICE(...)
#endif
#define ON_BOTH(...) __VA_ARGS__
#define OUT_OF_LINE __attribute__((noinline))

int number();
template <class Kernel, class T> OUT_OF_LINE void launch_with(Kernel kernel, const T& value) { kernel<<<1, 64>>>(value); }

#define KINDS(side, MORE)                                                                                         \
    namespace side {                                                                                              \
    template <int> struct Plain {                                                                                 \
        double* out;                                                                                              \
        double first, second;                                                                                     \
        MORE(double more;)                                                                                        \
        __device__ void run() { *out = first + second MORE(+ more); }                                             \
    };                                                                                                            \
    __global__ void copied(Plain<0> plain) { plain.run(); }                                                       \
    void launch_copied(const Plain<0>& plain) { copied<<<1, 64>>>(plain); }                                       \
                                                                                                                  \
    __global__ void handed_down(Plain<1> plain) { plain.run(); }                                                  \
    void launch_handed_down(const Plain<1>& plain) { launch_with(handed_down, plain); }                           \
                                                                                                                  \
    __global__ void chosen(Plain<2> plain) { plain.run(); }                                                       \
    __global__ void never_launched(Plain<2> plain) {}                                                             \
    OUT_OF_LINE void choose(void (**kernel)(Plain<2>)) { if (number()) *kernel = chosen; }                        \
    void launch_chosen(const Plain<2>& plain) {                                                                   \
        void (*kernel)(Plain<2>);                                                                                 \
        choose(&kernel);                                                                                          \
        kernel<<<1, 64>>>(plain);                                                                                 \
    }                                                                                                             \
                                                                                                                  \
    struct View {                                                                                                 \
        double* out;                                                                                              \
        double first, second;                                                                                     \
        MORE(double more;)                                                                                        \
        OUT_OF_LINE __host__ __device__ View(const View& other)                                                   \
            : out(other.out), first(other.first), second(other.second) MORE(, more(other.more)) {}                \
    };                                                                                                            \
    __global__ void constructed(View view) { *view.out = view.first + view.second MORE(+ view.more); }            \
    void launch_constructed(const View& view) { constructed<<<1, 64>>>(view); }                                   \
                                                                                                                  \
    template <class Body> __global__ void captured(Body body) { body(); }                                         \
    void launch_captured(double* out, double first, double second, double more) {                                 \
        captured<<<1, 64>>>([=] __host__ __device__ { *out = first + second MORE(+ more); });                     \
    }                                                                                                             \
    }

KINDS(agree, ON_BOTH)
KINDS(host, ON_HOST)
KINDS(device, ON_DEVICE)

// What follows has one size on both sides.
namespace agree {
struct Options {
    double* out;
    long long has_bias;
    double unused[2];
    double bias;
};

// The member that is left unset is read only when the flag says so.
__global__ void unset(Options options) { *options.out = options.has_bias ? options.bias + 1 : 0; }
void launch_unset(double* out) {
    Options options;
    options.out = out;
    options.has_bias = 0;
    unset<<<1, 64>>>(options);
}

// AArch64 passes this as one byte.
struct alignas(16) Tag {};
__global__ void tagged(Tag tag, int count) {}
void launch_tagged(Tag tag) { tagged<<<1, 64>>>(tag, 1); }

// The array points at the first member of a larger object.
__global__ void member(Plain<3> plain) { plain.run(); }
struct Outer {
    Plain<3> plain;
    double rest[4];
};
void launch_member(const Outer& from) {
    Outer outer = from;
    void* arguments[] = {&outer.plain};
    hipLaunchKernel((void*)member, 1, 64, arguments, 0, nullptr);
}

// The temporary that the choice is made in may be left beside the argument, stored and never read.
__global__ void temporary(long long first, Plain<4> plain) { plain.run(); }
Plain<4> make();
void launch_temporary(const Plain<4>& one, const Plain<4>& other) { temporary<<<1, 64>>>(number(), number() ? one : other); }
}
