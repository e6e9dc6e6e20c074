// OpenACC from a producer other than flang, whose recipes are taken as they are.
"builtin.module"() ({
  "acc.firstprivate.recipe"() <{sym_name = "copy", type = !llvm.ptr}> ({
  ^bb0(%original: !llvm.ptr):
    %one = "llvm.mlir.constant"() <{value = 1 : i32}> : () -> i32
    %own = "llvm.alloca"(%one) <{elem_type = f64}> : (i32) -> !llvm.ptr
    "acc.yield"(%own) : (!llvm.ptr) -> ()
  }, {
  ^bb0(%from: !llvm.ptr, %to: !llvm.ptr):
    %value = "llvm.load"(%from) : (!llvm.ptr) -> f64
    "llvm.store"(%value, %to) : (f64, !llvm.ptr) -> ()
    "acc.terminator"() : () -> ()
  }, {
  }) : () -> ()
  "acc.reduction.recipe"() <{reductionOperator = #acc.reduction_operator<add>, sym_name = "sum", type = !llvm.ptr}> ({
  ^bb0(%original: !llvm.ptr):
    %one = "llvm.mlir.constant"() <{value = 1 : i32}> : () -> i32
    %zero = "llvm.mlir.constant"() <{value = 0 : i64}> : () -> i64
    %own = "llvm.alloca"(%one) <{elem_type = i64}> : (i32) -> !llvm.ptr
    "llvm.store"(%zero, %own) : (i64, !llvm.ptr) -> ()
    "acc.yield"(%own) : (!llvm.ptr) -> ()
  }, {
  ^bb0(%into: !llvm.ptr, %from: !llvm.ptr):
    %a = "llvm.load"(%into) : (!llvm.ptr) -> i64
    %b = "llvm.load"(%from) : (!llvm.ptr) -> i64
    %c = "llvm.add"(%a, %b) : (i64, i64) -> i64
    "llvm.store"(%c, %into) : (i64, !llvm.ptr) -> ()
    "acc.yield"(%into) : (!llvm.ptr) -> ()
  }, {
  }) : () -> ()
  "llvm.func"() <{function_type = !llvm.func<void (ptr, ptr, i64)>, sym_name = "f"}> ({
  ^bb0(%x: !llvm.ptr, %total: !llvm.ptr, %n: i64):
    %start = "llvm.mlir.constant"() <{value = 1 : i32}> : () -> i32
    // No repair of flang's moves this slot into the region.
    %shared = "llvm.alloca"(%start) <{elem_type = f64}> : (i32) -> !llvm.ptr
    %first = "acc.firstprivate"(%x) <{dataClause = #acc<data_clause acc_firstprivate>, operandSegmentSizes = array<i32: 1, 0, 0, 0>, recipe = @copy, varType = f64}> : (!llvm.ptr) -> !llvm.ptr
    "acc.parallel"(%first) <{operandSegmentSizes = array<i32: 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0>}> ({
      %seen = "llvm.load"(%first) : (!llvm.ptr) -> f64
      "llvm.store"(%seen, %shared) : (f64, !llvm.ptr) -> ()
      %part = "acc.reduction"(%total) <{dataClause = #acc<data_clause acc_reduction>, operandSegmentSizes = array<i32: 1, 0, 0, 0>, recipe = @sum, varType = i64}> : (!llvm.ptr) -> !llvm.ptr
      "acc.loop"(%start, %n, %start, %part) <{independent = [#acc.device_type<none>], operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 1>}> ({
      ^bb0(%i: i64):
        %old = "llvm.load"(%part) : (!llvm.ptr) -> i64
        %new = "llvm.add"(%old, %i) : (i64, i64) -> i64
        "llvm.store"(%new, %part) : (i64, !llvm.ptr) -> ()
        "acc.yield"() : () -> ()
      }) : (i32, i64, i32, !llvm.ptr) -> ()
      "acc.yield"() : () -> ()
    }) : (!llvm.ptr) -> ()
    "llvm.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
