// Throws and catches as the file loads. That needs its program headers and unwind tables, which pruning moves.
#include <cstdio>

[[gnu::noinline]] static void raise(int value) { throw value; }

[[gnu::constructor]] static void catch_one() {
    try {
        raise(7);
    } catch (int value) {
        std::printf("caught %d\n", value);
    }
}

int main() {}
