// One function with many parallel loops of `a(i) = a(i) + c`.
"builtin.module"() ({
  "omp.private"() <{data_sharing_type = #omp<data_sharing_type{type = private}>, sym_name = "i", type = i32}> ({
  }, {
  }, {
  }) : () -> ()
  "llvm.func"() <{arg_attrs = [{llvm.noalias}, {llvm.noalias}, {llvm.noalias}, {llvm.noalias}], function_type = !llvm.func<void (ptr, ptr, ptr, ptr)>, sym_name = "regions"}> ({
  ^bb0(%n: !llvm.ptr, %a: !llvm.ptr, %b: !llvm.ptr, %r: !llvm.ptr):
    %i_size = "llvm.mlir.constant"() <{value = 1 : i64}> : () -> i64
    %i = "llvm.alloca"(%i_size) <{elem_type = i32}> : (i64) -> !llvm.ptr
    %one = "llvm.mlir.constant"() <{value = 1 : i32}> : () -> i32
// ---
    "omp.parallel"() <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 0, 0>}> ({
      %last = "llvm.load"(%n) <{ordering = 0 : i64}> : (!llvm.ptr) -> i32
      "omp.wsloop"(%i) <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 1, 0, 0>, private_syms = [@i]}> ({
      ^bb0(%own: !llvm.ptr):
        "omp.loop_nest"(%one, %last, %one) <{loop_inclusive}> ({
        ^bb0(%index: i32):
          "llvm.store"(%index, %own) <{ordering = 0 : i64}> : (i32, !llvm.ptr) -> ()
          %a0 = "llvm.load"(%own) <{ordering = 0 : i64}> : (!llvm.ptr) -> i32
          %a1 = "llvm.sext"(%a0) : (i32) -> i64
          %a2 = "llvm.mlir.constant"() <{value = 1 : i64}> : () -> i64
          %a3 = "llvm.mlir.constant"() <{value = 0 : i64}> : () -> i64
          %a4 = "llvm.sub"(%a1, %a2) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
          %a5 = "llvm.mul"(%a4, %a2) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
          %a6 = "llvm.mul"(%a5, %a2) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
          %a7 = "llvm.add"(%a6, %a3) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
          %a_i = "llvm.getelementptr"(%a, %a7) <{elem_type = f64, noWrapFlags = 0 : i32, rawConstantIndices = array<i32: -2147483648>}> : (!llvm.ptr, i64) -> !llvm.ptr
          %old = "llvm.load"(%a_i) <{ordering = 0 : i64}> : (!llvm.ptr) -> f64
          %c = "llvm.mlir.constant"() <{value = NUMBER.5 : f64}> : () -> f64
          %new = "llvm.fadd"(%old, %c) <{fastmathFlags = #llvm.fastmath<contract>}> : (f64, f64) -> f64
          "llvm.store"(%new, %a_i) <{ordering = 0 : i64}> : (f64, !llvm.ptr) -> ()
          "omp.yield"() : () -> ()
        }) : (i32, i32, i32) -> ()
      }) : (!llvm.ptr) -> ()
      "omp.terminator"() : () -> ()
    }) : () -> ()
// ---
    "llvm.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
