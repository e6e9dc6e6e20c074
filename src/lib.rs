//! Lowers OpenMP and OpenACC to libomp calls in LLVM IR.
