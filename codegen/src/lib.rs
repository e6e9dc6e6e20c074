//! Prints lowered omplower IR as LLVM assembly.
