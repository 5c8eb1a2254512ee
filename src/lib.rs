//! Read, write, check and explain AMD GPU binaries, with no GPU, ROCm or LLVM.
