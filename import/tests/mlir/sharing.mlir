// Declarations are told apart by what they do: only `max` and `copied` are built in.
"builtin.module"() ({
  "omp.declare_reduction"() <{sym_name = "max", type = f32}> ({}, {
  ^bb0(%original: f32):
    %0 = "llvm.mlir.constant"() <{value = -3.40282347E+38 : f32}> : () -> f32
    "omp.yield"(%0) : (f32) -> ()
  }, {
  ^bb0(%a: f32, %b: f32):
    %0 = "llvm.intr.maxnum"(%a, %b) : (f32, f32) -> f32
    "omp.yield"(%0) : (f32) -> ()
  }, {}, {}, {}) : () -> ()
  "omp.declare_reduction"() <{sym_name = "add_reduction_i32", type = i32}> ({}, {
  ^bb0(%original: i32):
    %0 = "llvm.mlir.constant"() <{value = 1 : i32}> : () -> i32
    "omp.yield"(%0) : (i32) -> ()
  }, {
  ^bb0(%a: i32, %b: i32):
    %0 = "llvm.add"(%a, %b) : (i32, i32) -> i32
    "omp.yield"(%0) : (i32) -> ()
  }, {}, {}, {}) : () -> ()
  "omp.private"() <{data_sharing_type = #omp<data_sharing_type{type = firstprivate}>, sym_name = "copied", type = i64}> ({}, {
  ^bb0(%from: !llvm.ptr, %to: !llvm.ptr):
    %0 = "llvm.load"(%from) : (!llvm.ptr) -> i64
    "llvm.store"(%0, %to) : (i64, !llvm.ptr) -> ()
    "omp.yield"(%to) : (!llvm.ptr) -> ()
  }, {}) : () -> ()
  // Passed by value, and its copy points into the stack of `init`.
  "omp.private"() <{data_sharing_type = #omp<data_sharing_type{type = private}>, sym_name = "text", type = !llvm.struct<(ptr, i64)>}> ({
  ^bb0(%original: !llvm.struct<(ptr, i64)>, %copy: !llvm.struct<(ptr, i64)>):
    %0 = "llvm.mlir.constant"() <{value = 1 : i32}> : () -> i32
    %1 = "llvm.alloca"(%0) <{elem_type = !llvm.array<8 x i8>}> : (i32) -> !llvm.ptr
    %2 = "llvm.insertvalue"(%original, %1) <{position = array<i64: 0>}> : (!llvm.struct<(ptr, i64)>, !llvm.ptr) -> !llvm.struct<(ptr, i64)>
    "omp.yield"(%2) : (!llvm.struct<(ptr, i64)>) -> ()
  }, {}, {}) : () -> ()
  "omp.critical.declare"() <{hint = 2 : i64, sym_name = "lock"}> : () -> ()

  "llvm.func"() <{function_type = !llvm.func<void (ptr, ptr, ptr, struct<(ptr, i64)>, i64)>, sym_name = "f"}> ({
  ^bb0(%x: !llvm.ptr, %y: !llvm.ptr, %z: !llvm.ptr, %text: !llvm.struct<(ptr, i64)>, %n: i64):
    "omp.parallel"(%z, %n, %z, %text, %x, %y) <{operandSegmentSizes = array<i32: 1, 1, 0, 0, 2, 2>, private_needs_barrier, private_syms = [@copied, @text], proc_bind_kind = #omp<procbindkind master>, reduction_syms = [@max, @add_reduction_i32]}> ({
    ^bb0(%z1: !llvm.ptr, %text1: !llvm.struct<(ptr, i64)>, %x1: !llvm.ptr, %y1: !llvm.ptr):
      "omp.critical"() <{name = @lock}> ({
        "omp.terminator"() : () -> ()
      }) : () -> ()
      "omp.atomic.capture"() <{memory_order = #omp<memoryorderkind acq_rel>}> ({
        "omp.atomic.read"(%z, %z1) <{element_type = i64}> : (!llvm.ptr, !llvm.ptr) -> ()
        "omp.atomic.write"(%z, %n) : (!llvm.ptr, i64) -> ()
        "omp.terminator"() : () -> ()
      }) : () -> ()
      "omp.terminator"() : () -> ()
    }) : (!llvm.ptr, i64, !llvm.ptr, !llvm.struct<(ptr, i64)>, !llvm.ptr, !llvm.ptr) -> ()

    %0 = "omp.map.info"(%x) <{map_capture_type = #omp<variable_capture_kind(ByRef)>, map_type = #omp<clause_map_flags to|from|always>, operandSegmentSizes = array<i32: 1, 0, 0, 0>, var_type = f32}> : (!llvm.ptr) -> !llvm.ptr
    %1 = "omp.map.info"(%y) <{map_capture_type = #omp<variable_capture_kind(ByCopy)>, map_type = #omp<clause_map_flags implicit>, operandSegmentSizes = array<i32: 1, 0, 0, 0>, var_type = i32}> : (!llvm.ptr) -> !llvm.ptr
    "omp.target"(%x, %n, %0, %1) <{depend_kinds = [#omp<clause_task_depend(taskdependinout)>], nowait, operandSegmentSizes = array<i32: 0, 0, 1, 0, 0, 1, 0, 0, 0, 2, 0, 0>}> ({
    ^bb0(%n1: i64, %x1: !llvm.ptr, %y1: !llvm.ptr):
      "omp.terminator"() : () -> ()
    }) : (!llvm.ptr, i64, !llvm.ptr, !llvm.ptr) -> ()
    "llvm.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
