// Arguments whose size shows only beside the other objects of a frame, or in single bytes that the kernel uses.
#include "../hip.h"

#ifdef __HIP_DEVICE_COMPILE__
#define ON_HOST(...)
#define ON_DEVICE(...) __VA_ARGS__
#else
#define ON_HOST(...) __VA_ARGS__
#define ON_DEVICE(...)
#endif
#define ON_BOTH(...) __VA_ARGS__
#define BOTH __host__ __device__
#define OUT_OF_LINE __attribute__((noinline))
#define INLINE __attribute__((always_inline)) inline

int number();
void escape(void*);
typedef float Float4 __attribute__((ext_vector_type(4)));
struct Row { long long cells[4]; };
struct alignas(32) Aligned { long long cells[4]; };

#define KINDS(side, MORE)                                                                                         \
    namespace side {                                                                                              \
    template <int> struct View {                                                                                  \
        long long* out;                                                                                           \
        long long first, second;                                                                                  \
        MORE(long long more;)                                                                                     \
        OUT_OF_LINE BOTH View(const View& other)                                                                  \
            : out(other.out), first(other.first), second(other.second) MORE(, more(other.more)) {}                \
        __device__ void run() { *out = first + second MORE(+ more); }                                             \
    };                                                                                                            \
    /* The temporaries of the other arguments lie beside this one. */                                             \
    __global__ void crowded(Row before, View<0> view, Float4 after) { view.run(); }                               \
    void launch_crowded(Row& before, View<0>& view, Float4& after) { crowded<<<1, 64>>>(before, view, after); }   \
                                                                                                                  \
    __global__ void chosen(View<1> view) { view.run(); }                                                          \
    OUT_OF_LINE void choose(void (**kernel)(View<1>)) { if (number()) *kernel = chosen; }                         \
    void launch_chosen(View<1>& view) {                                                                           \
        void (*kernel)(View<1>);                                                                                  \
        choose(&kernel);                                                                                          \
        kernel<<<1, 64>>>(view);                                                                                  \
    }                                                                                                             \
                                                                                                                  \
    __global__ void looped(View<2> view) { view.run(); }                                                          \
    void launch_looped(View<2>& view) { for (int i = number(); i > 0; i--) looped<<<1, 64>>>(view); }             \
                                                                                                                  \
    /* The captures leave a wide gap. */                                                                          \
    template <class Body> __global__ void sparse(Body body) { body(); }                                           \
    void launch_sparse(long long* out, Aligned& aligned, long long& more) {                                       \
        sparse<<<1, 64>>>([=] BOTH { long long* to = out; *to = aligned.cells[3] MORE(+ more); });                \
    }                                                                                                             \
                                                                                                                  \
    struct Flags { char first; MORE(char more;) };                                                                \
    __global__ void narrow(int* out, Flags flags) { *out = 5 * flags.first MORE(* flags.more); }                  \
    }

KINDS(agree, ON_BOTH)
KINDS(host, ON_HOST)
KINDS(device, ON_DEVICE)

// What follows has one size on both sides.
namespace agree {
// Objects of which only the middle is used. Each may have the place of an argument before that is built.
INLINE void print() {
    char digits[24];
    escape(digits + 20);
}
INLINE long long ask() {
    struct { long long unused[2], answer; } reply;
    reply.answer = number();
    escape(&reply.answer);
    return reply.answer;
}

template <int> struct Holed {
    long long* out;
    long long first, unset[2], last;
};
template <class T> INLINE T build(long long* out) {
    T value;
    value.out = out;
    value.first = number();
    value.last = number();
    return value;
}
template <class T> __global__ void holed(T value, long long more) { *value.out = value.first + value.last + more; }
void after_a_call(long long* out) { ask(); holed<<<1, 64>>>(build<Holed<0>>(out), 1); }
void between_calls(Holed<1>& value) { print(); holed<<<1, 64>>>(value, 1); print(); }
void beside_a_call(long long* out) { holed<<<1, 64>>>(build<Holed<2>>(out), ask()); }
void with_its_member(long long* out) {
    auto value = build<Holed<3>>(out);
    holed<<<1, 64>>>((value.out = out + 1, value), value.last);
}

// Unoptimized code leaves a copy of the empty argument above the next, and never reads it.
struct Empty { struct {} nothing; };
struct Copied {
    long long first, last;
    BOTH Copied(const Copied& other) : first(other.first), last(other.last) {}
};
__global__ void after_empty(Empty, Copied) {}
void launch_after_empty(Empty& empty, Copied& copied) { after_empty<<<1, 64>>>(empty, copied); }

// The launcher ends with a jump to the stub, whose frame then lies over the registers that it had saved.
struct alignas(16) Tag {};
struct Pair { int first, second; };
__global__ void jumped_to(Tag, long, long, long, long, long, long, long, Pair, Pair) {}
void launch_jumped_to(Tag& tag, long& a, long& b, long& c, long& d, long& e, long& f, long& g, Pair& h, Pair& i) {
    jumped_to<<<1, 64>>>(tag, a, b, c, d, e, f, g, h, i);
}

// With -Oz, these share a part of their prologue, and call it before their frames are complete.
template <int> struct alignas(64) Line { long long cells[8]; };
template <int> void other();
template <int N> __global__ void switched(Row, Line<N>, long, long, long, long, long, long, long, long) {}
template <int N> static
void launch_switched(Row& row, Line<N>& line, long& a, long& b, long& c, long& d, long& e, long& f, long& g, long& h) {
    switch (number()) {
    case 1: other<1>(); break;
    case 2: other<2>(); break;
    case 3: other<3>(); break;
    case 4: other<4>(); break;
    case 5: other<5>(); break;
    case 6: other<6>(); break;
    case 7: switched<N><<<1, 64>>>(row, line, a, b, c, d, e, f, g, h);
    }
}
void* launchers[] = {(void*)launch_switched<0>, (void*)launch_switched<1>, (void*)launch_switched<2>, (void*)launch_switched<3>};
}
