// Views, copies, stack memory in a loop, and the wrappers for C.
func.func @corner(%m: memref<?x?xi64, strided<[?, ?], offset: ?>>) -> (i64, index) attributes {llvm.emit_c_interface} {
  %c1 = arith.constant 1 : index
  %x = memref.load %m[%c1, %c1] : memref<?x?xi64, strided<[?, ?], offset: ?>>
  %columns = memref.dim %m, %c1 : memref<?x?xi64, strided<[?, ?], offset: ?>>
  return %x, %columns : i64, index
}

func.func @rank(%any: memref<*xi64>) -> index {
  %rank = memref.rank %any : memref<*xi64>
  return %rank : index
}

memref.global "private" constant @table : memref<3x4xi64> = dense<[[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]]>
memref.global "private" @spare : memref<3x4xi64> = uninitialized
memref.global "private" constant @flags : memref<3xi1> = dense<[true, false, true]>
memref.global "private" constant @weights : memref<2xf32> = dense_resource<weights>

func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = arith.constant 100000 : index
  %zero = arith.constant 0 : i64
  %table = memref.get_global @table : memref<3x4xi64>
  %spare = memref.get_global @spare : memref<3x4xi64>
  memref.copy %table, %spare : memref<3x4xi64> to memref<3x4xi64>
  %aligned = memref.assume_alignment %spare, 8 : memref<3x4xi64>
  %one, %other = memref.distinct_objects %aligned, %table : memref<3x4xi64>, memref<3x4xi64>
  memref.prefetch %one[%c1, %c1], read, locality<3>, data : memref<3x4xi64>
  %view = memref.subview %one[1, 1] [2, 2] [1, 2] : memref<3x4xi64> to memref<2x2xi64, strided<[4, 2], offset: 5>>
  %any_view = memref.cast %view : memref<2x2xi64, strided<[4, 2], offset: 5>> to memref<?x?xi64, strided<[?, ?], offset: ?>>
  %unranked = memref.cast %other : memref<3x4xi64> to memref<*xi64>

  // Each iteration gives 12 + 2 + 2, and takes stack that it gives back.
  %total, %most = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%zero, %zero) -> (i64, i64) {
    %x, %columns = func.call @corner(%any_view) : (memref<?x?xi64, strided<[?, ?], offset: ?>>) -> (i64, index)
    %rank = func.call @rank(%unranked) : (memref<*xi64>) -> index
    %count = arith.addi %rank, %columns : index
    %length = arith.muli %count, %count : index
    %scratch = memref.alloca(%length) : memref<?xi64>
    memref.store %x, %scratch[%count] {nontemporal = true} : memref<?xi64>
    %back = memref.load %scratch[%count] : memref<?xi64>
    %more = arith.index_cast %count : index to i64
    %part = arith.addi %back, %more overflow<nsw> : i64
    %number = arith.index_cast %i : index to i64
    scf.reduce(%part, %number : i64, i64) {
    ^bb0(%l: i64, %r: i64):
      %s = arith.addi %l, %r : i64
      scf.reduce.return %s : i64
    }, {
    ^bb0(%l: i64, %r: i64):
      %greater = arith.cmpi sgt, %l, %r : i64
      %s = arith.select %greater, %l, %r : i64
      scf.reduce.return %s : i64
    }
  }
  %flags = memref.get_global @flags : memref<3xi1>
  %is_set = memref.load %flags[%c2] : memref<3xi1>
  cf.assert %is_set, "wrong flag"
  %weights = memref.get_global @weights : memref<2xf32>
  %weight = memref.load %weights[%c1] : memref<2xf32>
  %two = arith.fptosi %weight : f32 to i64
  %both = arith.addi %total, %most : i64
  %got = arith.addi %both, %two : i64
  %wanted = arith.constant 1700001 : i64
  %differs = arith.cmpi ne, %got, %wanted : i64
  %status = arith.extui %differs : i1 to i32
  return %status : i32
}

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F00000040"
    }
  }
#-}
