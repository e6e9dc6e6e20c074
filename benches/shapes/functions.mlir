// Many functions, each a parallel loop of `t = c*a(i) + b(i); b(i) = t; r = r + t*t`.
// Variables stay in memory and index arithmetic is unfolded, as flang leaves them.
"builtin.module"() ({
  "omp.declare_reduction"() <{sym_name = "sum", type = f64}> ({
  }, {
  ^bb0(%unused: f64):
    %zero = "llvm.mlir.constant"() <{value = 0.0 : f64}> : () -> f64
    "omp.yield"(%zero) : (f64) -> ()
  }, {
  ^bb0(%lhs: f64, %rhs: f64):
    %sum = "llvm.fadd"(%lhs, %rhs) <{fastmathFlags = #llvm.fastmath<contract>}> : (f64, f64) -> f64
    "omp.yield"(%sum) : (f64) -> ()
  }, {
  }, {
  }, {
  }) : () -> ()
// ---
  "omp.private"() <{data_sharing_type = #omp<data_sharing_type{type = private}>, sym_name = "iNUMBER", type = i32}> ({
  }, {
  }, {
  }) : () -> ()
  "llvm.func"() <{arg_attrs = [{llvm.noalias}, {llvm.noalias}, {llvm.noalias}, {llvm.noalias}], function_type = !llvm.func<void (ptr, ptr, ptr, ptr)>, sym_name = "fNUMBER"}> ({
  ^bb0(%n: !llvm.ptr, %a: !llvm.ptr, %b: !llvm.ptr, %r: !llvm.ptr):
    %i_size = "llvm.mlir.constant"() <{value = 1 : i64}> : () -> i64
    %i = "llvm.alloca"(%i_size) <{elem_type = i32}> : (i64) -> !llvm.ptr
    %one = "llvm.mlir.constant"() <{value = 1 : i32}> : () -> i32
    "omp.parallel"() <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 0, 0>}> ({
      %last = "llvm.load"(%n) <{ordering = 0 : i64}> : (!llvm.ptr) -> i32
      "omp.wsloop"(%i, %r) <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 1, 1, 0>, private_syms = [@iNUMBER], reduction_byref = array<i1: false>, reduction_syms = [@sum]}> ({
      ^bb0(%own: !llvm.ptr, %part: !llvm.ptr):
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
          %x = "llvm.load"(%a_i) <{ordering = 0 : i64}> : (!llvm.ptr) -> f64
          %c = "llvm.mlir.constant"() <{value = NUMBER.5 : f64}> : () -> f64
          %scaled = "llvm.fmul"(%c, %x) <{fastmathFlags = #llvm.fastmath<contract>}> : (f64, f64) -> f64
          %b0 = "llvm.load"(%own) <{ordering = 0 : i64}> : (!llvm.ptr) -> i32
          %b1 = "llvm.sext"(%b0) : (i32) -> i64
          %b2 = "llvm.mlir.constant"() <{value = 1 : i64}> : () -> i64
          %b3 = "llvm.mlir.constant"() <{value = 0 : i64}> : () -> i64
          %b4 = "llvm.sub"(%b1, %b2) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
          %b5 = "llvm.mul"(%b4, %b2) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
          %b6 = "llvm.mul"(%b5, %b2) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
          %b7 = "llvm.add"(%b6, %b3) <{overflowFlags = 1 : i32}> : (i64, i64) -> i64
          %b_i = "llvm.getelementptr"(%b, %b7) <{elem_type = f64, noWrapFlags = 0 : i32, rawConstantIndices = array<i32: -2147483648>}> : (!llvm.ptr, i64) -> !llvm.ptr
          %y = "llvm.load"(%b_i) <{ordering = 0 : i64}> : (!llvm.ptr) -> f64
          %t = "llvm.fadd"(%scaled, %y) <{fastmathFlags = #llvm.fastmath<contract>}> : (f64, f64) -> f64
          "llvm.store"(%t, %b_i) <{ordering = 0 : i64}> : (f64, !llvm.ptr) -> ()
          %square = "llvm.fmul"(%t, %t) <{fastmathFlags = #llvm.fastmath<contract>}> : (f64, f64) -> f64
          %old = "llvm.load"(%part) <{ordering = 0 : i64}> : (!llvm.ptr) -> f64
          %new = "llvm.fadd"(%old, %square) <{fastmathFlags = #llvm.fastmath<contract>}> : (f64, f64) -> f64
          "llvm.store"(%new, %part) <{ordering = 0 : i64}> : (f64, !llvm.ptr) -> ()
          "omp.yield"() : () -> ()
        }) : (i32, i32, i32) -> ()
      }) : (!llvm.ptr, !llvm.ptr) -> ()
      "omp.terminator"() : () -> ()
    }) : () -> ()
    "llvm.return"() : () -> ()
  }) : () -> ()
// ---
}) : () -> ()
