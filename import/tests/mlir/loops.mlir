// A `do simd` with flang's tail for `lastprivate`, a linear variable and a hoisted temporary.
"builtin.module"() ({
  "omp.private"() <{data_sharing_type = #omp<data_sharing_type{type = private}>, sym_name = "i32", type = i32}> ({}, {}, {}) : () -> ()
  "llvm.func"() <{function_type = !llvm.func<void (ptr, ptr, ptr, i32)>, sym_name = "stack"}> ({
  ^bb0(%i: !llvm.ptr, %x: !llvm.ptr, %k: !llvm.ptr, %n: i32):
    %one = "llvm.mlir.constant"() <{value = 1 : i32}> : () -> i32
    %temporary = "llvm.alloca"(%one) <{elem_type = i32}> : (i32) -> !llvm.ptr
    %named = "llvm.alloca"(%one) <{elem_type = i32}> {bindc_name = "named"} : (i32) -> !llvm.ptr
    "omp.wsloop"(%x, %n) <{nowait, operandSegmentSizes = array<i32: 0, 0, 0, 0, 1, 0, 1>, private_syms = [@i32], schedule_kind = #omp<schedulekind dynamic>, schedule_mod = #omp<sched_mod monotonic>}> ({
    ^bb0(%x1: !llvm.ptr):
      "omp.simd"(%k, %n, %x1, %i) <{linear_var_types = [i32], operandSegmentSizes = array<i32: 0, 0, 1, 1, 0, 2, 0>, private_syms = [@i32, @i32], simdlen = 4 : i64}> ({
      ^bb0(%x2: !llvm.ptr, %i2: !llvm.ptr):
        "omp.loop_nest"(%one, %n, %one) <{loop_inclusive}> ({
        ^bb0(%index: i32):
          "llvm.store"(%index, %i2) : (i32, !llvm.ptr) -> ()
          %0 = "llvm.load"(%k) : (!llvm.ptr) -> i32
          "llvm.store"(%0, %temporary) : (i32, !llvm.ptr) -> ()
          "llvm.store"(%0, %named) : (i32, !llvm.ptr) -> ()
          "llvm.store"(%0, %x2) : (i32, !llvm.ptr) -> ()
          %next = "llvm.add"(%index, %one) : (i32, i32) -> i32
          %passed = "llvm.icmp"(%next, %n) <{predicate = 4 : i64}> : (i32, i32) -> i1
          "llvm.cond_br"(%passed)[^bb1, ^bb2] <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> ()
        ^bb1:
          "llvm.store"(%next, %i2) : (i32, !llvm.ptr) -> ()
          %1 = "llvm.load"(%x2) : (!llvm.ptr) -> i32
          "llvm.store"(%1, %x) : (i32, !llvm.ptr) -> ()
          %2 = "llvm.load"(%i2) : (!llvm.ptr) -> i32
          "llvm.store"(%2, %i) : (i32, !llvm.ptr) -> ()
          "llvm.br"()[^bb2] : () -> ()
        ^bb2:
          "omp.yield"() : () -> ()
        }) : (i32, i32, i32) -> ()
      }) {omp.composite} : (!llvm.ptr, i32, !llvm.ptr, !llvm.ptr) -> ()
    }) {omp.composite} : (!llvm.ptr, i32) -> ()
    "llvm.return"() : () -> ()
  }) : () -> ()

  // The phases of an exclusive scan change places, and share an address.
  "omp.declare_reduction"() <{sym_name = "sum", type = i32}> ({}, {
  ^bb0(%original: i32):
    %0 = "llvm.mlir.constant"() <{value = 0 : i32}> : () -> i32
    "omp.yield"(%0) : (i32) -> ()
  }, {
  ^bb0(%a: i32, %b: i32):
    %0 = "llvm.add"(%a, %b) : (i32, i32) -> i32
    "omp.yield"(%0) : (i32) -> ()
  }, {}, {}, {}) : () -> ()
  "llvm.func"() <{function_type = !llvm.func<void (ptr, ptr, i32)>, sym_name = "scan"}> ({
  ^bb0(%total: !llvm.ptr, %array: !llvm.ptr, %n: i32):
    "omp.wsloop"(%total) <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 0, 1, 0>, reduction_mod = #omp<reduction_modifier(inscan)>, reduction_syms = [@sum]}> ({
    ^bb0(%run: !llvm.ptr):
      "omp.loop_nest"(%n, %n, %n) <{loop_inclusive}> ({
      ^bb0(%index: i32):
        %element = "llvm.getelementptr"(%array, %index) <{elem_type = i32, rawConstantIndices = array<i32: -2147483648>}> : (!llvm.ptr, i32) -> !llvm.ptr
        %0 = "llvm.load"(%run) : (!llvm.ptr) -> i32
        "llvm.store"(%0, %element) : (i32, !llvm.ptr) -> ()
        "omp.scan"(%run) <{operandSegmentSizes = array<i32: 0, 1>}> : (!llvm.ptr) -> ()
        %1 = "llvm.load"(%element) : (!llvm.ptr) -> i32
        "llvm.store"(%1, %run) : (i32, !llvm.ptr) -> ()
        "omp.yield"() : () -> ()
      }) : (i32, i32, i32) -> ()
    }) : (!llvm.ptr) -> ()
    "llvm.return"() : () -> ()
  }) : () -> ()

  "llvm.func"() <{function_type = !llvm.func<void (ptr, i32)>, sym_name = "tiled"}> ({
  ^bb0(%p: !llvm.ptr, %n: i32):
    %four = "llvm.mlir.constant"() <{value = 4 : i32}> : () -> i32
    %outer = "omp.new_cli"() : () -> !omp.cli
    %inner = "omp.new_cli"() : () -> !omp.cli
    "omp.canonical_loop"(%n, %outer) ({
    ^bb0(%i: i32):
      "omp.canonical_loop"(%n, %inner) ({
      ^bb0(%j: i32):
        %0 = "llvm.sub"(%i, %j) : (i32, i32) -> i32
        "llvm.store"(%0, %p) : (i32, !llvm.ptr) -> ()
        "omp.terminator"() : () -> ()
      }) : (i32, !omp.cli) -> ()
      "omp.terminator"() : () -> ()
    }) : (i32, !omp.cli) -> ()
    "omp.tile"(%outer, %inner, %four, %four) <{operandSegmentSizes = array<i32: 0, 2, 2>}> : (!omp.cli, !omp.cli, i32, i32) -> ()
    "llvm.return"() : () -> ()
  }) : () -> ()
}) {fir.kindmap = ""} : () -> ()
