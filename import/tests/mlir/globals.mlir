// Initialisers of every form. The unused declaration is dropped.
"builtin.module"() ({
  "llvm.mlir.global"() <{global_type = i32, linkage = #llvm.linkage<external>, sym_name = "unused"}> ({}) : () -> ()
  "llvm.mlir.global"() <{global_type = !llvm.array<2 x array<2 x i16>>, sym_name = "list", value = dense<[[1, -2], [3, 4]]> : tensor<2x2xi16>}> ({}) : () -> ()
  "llvm.mlir.global"() <{global_type = !llvm.array<3 x f64>, sym_name = "splat", value = dense<1.5> : tensor<3xf64>}> ({}) : () -> ()
  "llvm.mlir.global"() <{global_type = !llvm.array<2 x f80>, sym_name = "hex", value = dense<"0x0000000000000080FF3F00000000000000800040"> : tensor<2xf80>}> ({}) : () -> ()
  "llvm.mlir.global"() <{global_type = !llvm.array<2 x struct<(f32, f32)>>, sym_name = "complex", value = dense<[(1.0,2.0), (3.0,0x7F800000)]> : tensor<2xcomplex<f32>>}> ({}) : () -> ()
  "llvm.mlir.global"() <{alignment = 8 : i64, global_type = !llvm.array<8 x i8>, linkage = #llvm.linkage<common>, sym_name = "block_", value = dense<0> : vector<8xi8>}> ({}) : () -> ()
  "llvm.mlir.global"() <{comdat = @__llvm_comdat::@"a \22b\22", constant, global_type = !llvm.array<5 x i8>, linkage = #llvm.linkage<linkonce>, sym_name = "a \22b\22", value = "}\C3\A9,\0A"}> ({}) : () -> ()
  "llvm.comdat"() <{sym_name = "__llvm_comdat"}> ({
    "llvm.comdat_selector"() <{comdat = 0 : i64, sym_name = "a \22b\22"}> : () -> ()
  }) : () -> ()
  "llvm.mlir.global"() <{global_type = !llvm.struct<"T(x)", (ptr, i8, array<2 x i64>)>, linkage = #llvm.linkage<internal>, sym_name = "code"}> ({
    %0 = "llvm.mlir.undef"() : () -> !llvm.struct<"T(x)", (ptr, i8, array<2 x i64>)>
    %1 = "llvm.mlir.addressof"() <{global_name = @splat}> : () -> !llvm.ptr
    %2 = "llvm.mlir.constant"() <{value = 258 : index}> : () -> i64
    %3 = "llvm.getelementptr"(%1) <{elem_type = !llvm.array<3 x f64>, rawConstantIndices = array<i32: 0, 2>}> : (!llvm.ptr) -> !llvm.ptr
    %4 = "llvm.insertvalue"(%0, %3) <{position = array<i64: 0>}> : (!llvm.struct<"T(x)", (ptr, i8, array<2 x i64>)>, !llvm.ptr) -> !llvm.struct<"T(x)", (ptr, i8, array<2 x i64>)>
    %5 = "llvm.insertvalue"(%4, %2) <{position = array<i64: 2, 1>}> : (!llvm.struct<"T(x)", (ptr, i8, array<2 x i64>)>, i64) -> !llvm.struct<"T(x)", (ptr, i8, array<2 x i64>)>
    %6 = "llvm.extractvalue"(%5) <{position = array<i64: 2, 1>}> : (!llvm.struct<"T(x)", (ptr, i8, array<2 x i64>)>) -> i64
    %7 = "llvm.trunc"(%6) : (i64) -> i8
    %8 = "llvm.insertvalue"(%5, %7) <{position = array<i64: 1>}> : (!llvm.struct<"T(x)", (ptr, i8, array<2 x i64>)>, i8) -> !llvm.struct<"T(x)", (ptr, i8, array<2 x i64>)>
    %9 = "llvm.ptrtoint"(%1) : (!llvm.ptr) -> i64
    %10 = "llvm.insertvalue"(%8, %9) <{position = array<i64: 2, 1>}> : (!llvm.struct<"T(x)", (ptr, i8, array<2 x i64>)>, i64) -> !llvm.struct<"T(x)", (ptr, i8, array<2 x i64>)>
    "llvm.return"(%10) : (!llvm.struct<"T(x)", (ptr, i8, array<2 x i64>)>) -> ()
  }) : () -> ()
}) {llvm.target_triple = "x86_64-pc-linux-gnu", fir.kindmap = ""} : () -> ()
