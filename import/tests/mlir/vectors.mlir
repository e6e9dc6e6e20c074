// Vectors, atomics, intrinsics and resources, as producers other than flang write them.
"builtin.module"() ({
  "llvm.mlir.global"() <{addr_space = 0 : i32, constant, global_type = !llvm.array<2 x f32>, linkage = #llvm.linkage<internal>, sym_name = "weights", unnamed_addr = 0 : i64, value = dense_resource<weights> : tensor<2xf32>, visibility_ = 0 : i64}> ({
  }) : () -> ()
  "llvm.mlir.global"() <{addr_space = 0 : i32, constant, global_type = !llvm.array<9 x i1>, linkage = #llvm.linkage<internal>, sym_name = "bits", unnamed_addr = 0 : i64, value = dense<"0x0501"> : tensor<9xi1>, visibility_ = 0 : i64}> ({
  }) : () -> ()
  "llvm.func"() <{CConv = #llvm.cconv<ccc>, function_type = !llvm.func<vector<2xf32> (ptr, vector<2xi32>, i32, f32)>, linkage = #llvm.linkage<external>, sym_name = "f", unnamed_addr = 0 : i64, visibility_ = 0 : i64}> ({
  ^bb0(%arg0: !llvm.ptr, %arg1: vector<2xi32>, %arg2: i32, %arg3: f32):
    %0 = "llvm.mlir.constant"() <{value = dense<[true, false]> : vector<2xi1>}> : () -> vector<2xi1>
    %1 = "llvm.mlir.constant"() <{value = dense<[[1, 2, 3], [4, 5, 6]]> : vector<2x3xi32>}> : () -> !llvm.array<2 x vector<3xi32>>
    "llvm.store"(%1, %arg0) <{ordering = 0 : i64}> : (!llvm.array<2 x vector<3xi32>>, !llvm.ptr) -> ()
    %2 = "llvm.mlir.zero"() : () -> vector<2xf32>
    %3 = "llvm.shufflevector"(%arg1, %arg1) <{mask = array<i32: 1, -1>}> : (vector<2xi32>, vector<2xi32>) -> vector<2xi32>
    %4 = "llvm.getelementptr"(%arg0, %3) <{elem_type = !llvm.struct<(i64, f32)>, noWrapFlags = 0 : i32, rawConstantIndices = array<i32: -2147483648, 1>}> : (!llvm.ptr, vector<2xi32>) -> vector<2x!llvm.ptr>
    %5 = "llvm.intr.masked.gather"(%4, %0, %2) <{alignment = 4 : i32}> : (vector<2x!llvm.ptr>, vector<2xi1>, vector<2xf32>) -> vector<2xf32>
    %6 = "llvm.atomicrmw"(%arg0, %arg2) <{bin_op = 15 : i64, ordering = 2 : i64}> : (!llvm.ptr, i32) -> i32
    %7 = "llvm.atomicrmw"(%arg0, %arg3) <{bin_op = 19 : i64, ordering = 6 : i64}> : (!llvm.ptr, f32) -> f32
    %8 = "llvm.cmpxchg"(%arg0, %6, %arg2) <{failure_ordering = 4 : i64, success_ordering = 7 : i64}> : (!llvm.ptr, i32, i32) -> !llvm.struct<(i32, i1)>
    %9 = "llvm.fcmp"(%arg3, %7) <{fastmathFlags = #llvm.fastmath<none>, predicate = 15 : i64}> : (f32, f32) -> i1
    "llvm.intr.assume"(%9, %arg0, %arg2) <{op_bundle_sizes = array<i32: 2>, op_bundle_tags = ["align"]}> : (i1, !llvm.ptr, i32) -> ()
    %10 = "llvm.call_intrinsic"(%5, %arg1) <{fastmathFlags = #llvm.fastmath<none>, intrin = "llvm.ldexp", op_bundle_sizes = array<i32>, operandSegmentSizes = array<i32: 2, 0>}> : (vector<2xf32>, vector<2xi32>) -> vector<2xf32>
    "llvm.return"(%10) : (vector<2xf32>) -> ()
  }) : () -> ()
}) {torch.debug_module_name = "Net"} : () -> ()

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F00000040"
    }
  }
#-}
