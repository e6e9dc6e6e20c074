// One parallel region that adds up many shared variables.
"builtin.module"() ({
  "llvm.func"() <{arg_attrs = [{llvm.noalias}, {llvm.noalias}, {llvm.noalias}, {llvm.noalias}], function_type = !llvm.func<void (ptr, ptr, ptr, ptr)>, sym_name = "captures"}> ({
  ^bb0(%n: !llvm.ptr, %a: !llvm.ptr, %b: !llvm.ptr, %r: !llvm.ptr):
// ---
    %vNUMBER_size = "llvm.mlir.constant"() <{value = 1 : i64}> : () -> i64
    %vNUMBER = "llvm.alloca"(%vNUMBER_size) <{elem_type = f64}> : (i64) -> !llvm.ptr
    %cNUMBER = "llvm.mlir.constant"() <{value = NUMBER.5 : f64}> : () -> f64
    "llvm.store"(%cNUMBER, %vNUMBER) <{ordering = 0 : i64}> : (f64, !llvm.ptr) -> ()
// ---
    "omp.parallel"() <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 0, 0>}> ({
      %total_size = "llvm.mlir.constant"() <{value = 1 : i64}> : () -> i64
      %total = "llvm.alloca"(%total_size) <{elem_type = f64}> : (i64) -> !llvm.ptr
      %zero = "llvm.mlir.constant"() <{value = 0.0 : f64}> : () -> f64
      "llvm.store"(%zero, %total) <{ordering = 0 : i64}> : (f64, !llvm.ptr) -> ()
// ---
      %oldNUMBER = "llvm.load"(%total) <{ordering = 0 : i64}> : (!llvm.ptr) -> f64
      %termNUMBER = "llvm.load"(%vNUMBER) <{ordering = 0 : i64}> : (!llvm.ptr) -> f64
      %newNUMBER = "llvm.fadd"(%oldNUMBER, %termNUMBER) <{fastmathFlags = #llvm.fastmath<contract>}> : (f64, f64) -> f64
      "llvm.store"(%newNUMBER, %total) <{ordering = 0 : i64}> : (f64, !llvm.ptr) -> ()
// ---
      "omp.master"() ({
        %sum = "llvm.load"(%total) <{ordering = 0 : i64}> : (!llvm.ptr) -> f64
        "llvm.store"(%sum, %r) <{ordering = 0 : i64}> : (f64, !llvm.ptr) -> ()
        "omp.terminator"() : () -> ()
      }) : () -> ()
      "omp.terminator"() : () -> ()
    }) : () -> ()
    "llvm.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
