// Parallel regions inside one another, around `r = r + 1`.
"builtin.module"() ({
  "llvm.func"() <{arg_attrs = [{llvm.noalias}, {llvm.noalias}, {llvm.noalias}, {llvm.noalias}], function_type = !llvm.func<void (ptr, ptr, ptr, ptr)>, sym_name = "nest"}> ({
  ^bb0(%n: !llvm.ptr, %a: !llvm.ptr, %b: !llvm.ptr, %r: !llvm.ptr):
// ---
    "omp.parallel"() <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 0, 0>}> ({
// ---
      %old = "llvm.load"(%r) <{ordering = 0 : i64}> : (!llvm.ptr) -> f64
      %one = "llvm.mlir.constant"() <{value = 1.0 : f64}> : () -> f64
      %new = "llvm.fadd"(%old, %one) <{fastmathFlags = #llvm.fastmath<contract>}> : (f64, f64) -> f64
      "llvm.store"(%new, %r) <{ordering = 0 : i64}> : (f64, !llvm.ptr) -> ()
// ---
      "omp.terminator"() : () -> ()
    }) : () -> ()
// ---
    "llvm.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
