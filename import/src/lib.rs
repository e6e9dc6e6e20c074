//! Reads flang's generic-form MLIR into omplower IR.
