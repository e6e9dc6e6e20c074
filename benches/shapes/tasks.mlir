// One function with many tasks, each of which runs `a(i) = i` on its own copy of `i`.
"builtin.module"() ({
  "omp.private"() <{data_sharing_type = #omp<data_sharing_type{type = firstprivate}>, sym_name = "i", type = i32}> ({
  }, {
  ^bb0(%original: !llvm.ptr, %copy: !llvm.ptr):
    %value = "llvm.load"(%original) <{ordering = 0 : i64}> : (!llvm.ptr) -> i32
    "llvm.store"(%value, %copy) <{ordering = 0 : i64}> : (i32, !llvm.ptr) -> ()
    "omp.yield"(%copy) : (!llvm.ptr) -> ()
  }, {
  }) : () -> ()
  "llvm.func"() <{arg_attrs = [{llvm.noalias}, {llvm.noalias}, {llvm.noalias}, {llvm.noalias}], function_type = !llvm.func<void (ptr, ptr, ptr, ptr)>, sym_name = "tasks"}> ({
  ^bb0(%n: !llvm.ptr, %a: !llvm.ptr, %b: !llvm.ptr, %r: !llvm.ptr):
    %i_size = "llvm.mlir.constant"() <{value = 1 : i64}> : () -> i64
    %i = "llvm.alloca"(%i_size) <{elem_type = i32}> : (i64) -> !llvm.ptr
    "omp.parallel"() <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 0, 0>}> ({
      "omp.single"() <{operandSegmentSizes = array<i32: 0, 0, 0, 0>}> ({
// ---
        %iNUMBER = "llvm.mlir.constant"() <{value = NUMBER : i32}> : () -> i32
        "llvm.store"(%iNUMBER, %i) <{ordering = 0 : i64}> : (i32, !llvm.ptr) -> ()
        "omp.task"(%i) <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 0, 0, 0, 1, 0>, private_syms = [@i]}> ({
        ^bb0(%own: !llvm.ptr):
          %whole = "llvm.load"(%own) <{ordering = 0 : i64}> : (!llvm.ptr) -> i32
          %real = "llvm.sitofp"(%whole) : (i32) -> f64
          %a0 = "llvm.load"(%own) <{ordering = 0 : i64}> : (!llvm.ptr) -> i32
          %a1 = "llvm.sext"(%a0) : (i32) -> i64
          %a2 = "llvm.mlir.constant"() <{value = 1 : i64}> : () -> i64
          %a3 = "llvm.mlir.constant"() <{value = 0 : i64}> : () -> i64
          %a4 = "llvm.sub"(%a1, %a2) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
          %a5 = "llvm.mul"(%a4, %a2) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
          %a6 = "llvm.mul"(%a5, %a2) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
          %a7 = "llvm.add"(%a6, %a3) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
          %a_i = "llvm.getelementptr"(%a, %a7) <{elem_type = f64, noWrapFlags = 0 : i32, rawConstantIndices = array<i32: -2147483648>}> : (!llvm.ptr, i64) -> !llvm.ptr
          "llvm.store"(%real, %a_i) <{ordering = 0 : i64}> : (f64, !llvm.ptr) -> ()
          "omp.terminator"() : () -> ()
        }) : (!llvm.ptr) -> ()
// ---
        "omp.terminator"() : () -> ()
      }) : () -> ()
      "omp.terminator"() : () -> ()
    }) : () -> ()
    "llvm.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
