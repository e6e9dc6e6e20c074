// The atomics of the `llvm` dialect that no conversion emits: a spin lock, fences and rare updates.
func.func @expect(%got: i32, %wanted: i32) {
  %same = arith.cmpi eq, %got, %wanted : i32
  cf.assert %same, "wrong value"
  return
}

llvm.mlir.global internal @lock(0 : i32) : i32
llvm.mlir.global internal @count(0 : i32) : i32
llvm.mlir.global internal @ring(0 : i32) : i32
llvm.mlir.global internal @stock(60 : i32) : i32
llvm.mlir.global internal @bits(5 : i32) : i32

func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 101 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %six = arith.constant 6 : i32
  %all = arith.constant -1 : i32
  %lock = llvm.mlir.addressof @lock : !llvm.ptr
  %count = llvm.mlir.addressof @count : !llvm.ptr
  %ring = llvm.mlir.addressof @ring : !llvm.ptr
  %stock = llvm.mlir.addressof @stock : !llvm.ptr
  %bits = llvm.mlir.addressof @bits : !llvm.ptr
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    scf.while : () -> () {
      %pair = llvm.cmpxchg weak %lock, %zero, %one acquire monotonic : !llvm.ptr, i32
      %won = llvm.extractvalue %pair[1] : !llvm.struct<(i32, i1)>
      %true = arith.constant true
      %lost = arith.xori %won, %true : i1
      scf.condition(%lost)
    } do {
      scf.yield
    }
    %old = llvm.load %count : !llvm.ptr -> i32
    %new = arith.addi %old, %one : i32
    llvm.store %new, %count : i32, !llvm.ptr
    llvm.store %zero, %lock atomic release {alignment = 4} : i32, !llvm.ptr
    llvm.fence seq_cst
    %0 = llvm.atomicrmw uinc_wrap %ring, %six monotonic : !llvm.ptr, i32
    %1 = llvm.atomicrmw usub_sat %stock, %one acq_rel : !llvm.ptr, i32
    %2 = llvm.atomicrmw nand %bits, %all seq_cst : !llvm.ptr, i32
  }
  %counted = llvm.load %count atomic acquire {alignment = 4} : !llvm.ptr -> i32
  %times = arith.constant 101 : i32
  call @expect(%counted, %times) : (i32, i32) -> ()
  %inverted = llvm.load %bits : !llvm.ptr -> i32
  %not_five = arith.constant -6 : i32
  call @expect(%inverted, %not_five) : (i32, i32) -> ()

  // Each update gives what was there: 3, too small to take 6 from, and an empty stock.
  %three = arith.constant 3 : i32
  %place = llvm.atomicrmw usub_cond %ring, %six monotonic : !llvm.ptr, i32
  call @expect(%place, %three) : (i32, i32) -> ()
  %kept = llvm.atomicrmw usub_cond %ring, %three monotonic : !llvm.ptr, i32
  call @expect(%kept, %three) : (i32, i32) -> ()
  %left = llvm.atomicrmw udec_wrap %stock, %six monotonic : !llvm.ptr, i32
  call @expect(%left, %zero) : (i32, i32) -> ()
  %wrapped = llvm.load %stock : !llvm.ptr -> i32
  call @expect(%wrapped, %six) : (i32, i32) -> ()
  %rest = llvm.load %ring : !llvm.ptr -> i32
  return %rest : i32
}
