// Every kind of atomic update, with the numbers from 1 to 100.
memref.global "private" @ints : memref<10xi32> = dense<[0, -5, 500, 0, -1, 0, -1, 0, 0, 0]>
memref.global "private" @right_ints : memref<10xi32> = dense<[5050, 100, 1, 100, 1, 127, 1, 100, 2, 338350]>
memref.global "private" @reals : memref<5xf64> = dense<[0.0, -1.0, 500.0, 0x7FF8000000000000, 0x7FF8000000000000]>
memref.global "private" @right_reals : memref<5xf64> = dense<[5050.0, 100.0, 1.0, 100.0, 1.0]>

func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c6 = arith.constant 6 : index
  %c7 = arith.constant 7 : index
  %c8 = arith.constant 8 : index
  %c9 = arith.constant 9 : index
  %c10 = arith.constant 10 : index
  %end = arith.constant 101 : index
  %ints = memref.get_global @ints : memref<10xi32>
  %reals = memref.get_global @reals : memref<5xf64>
  scf.parallel (%i) = (%c1) to (%end) step (%c1) {
    %k = arith.index_cast %i : index to i32
    %x = arith.sitofp %k : i32 to f64
    %one = arith.constant 1 : i32
    %two = arith.constant 2 : i32
    %odd = arith.ori %k, %one : i32
    memref.atomic_rmw addi %k, %ints[%c0] : (i32, memref<10xi32>) -> i32
    memref.atomic_rmw maxs %k, %ints[%c1] : (i32, memref<10xi32>) -> i32
    memref.atomic_rmw mins %k, %ints[%c2] : (i32, memref<10xi32>) -> i32
    memref.atomic_rmw maxu %k, %ints[%c3] : (i32, memref<10xi32>) -> i32
    memref.atomic_rmw minu %k, %ints[%c4] : (i32, memref<10xi32>) -> i32
    memref.atomic_rmw ori %k, %ints[%c5] : (i32, memref<10xi32>) -> i32
    memref.atomic_rmw andi %odd, %ints[%c6] : (i32, memref<10xi32>) -> i32
    memref.atomic_rmw xori %k, %ints[%c7] : (i32, memref<10xi32>) -> i32
    memref.atomic_rmw assign %two, %ints[%c8] : (i32, memref<10xi32>) -> i32
    memref.atomic_rmw addf %x, %reals[%c0] : (f64, memref<5xf64>) -> f64
    memref.atomic_rmw maximumf %x, %reals[%c1] : (f64, memref<5xf64>) -> f64
    memref.atomic_rmw minimumf %x, %reals[%c2] : (f64, memref<5xf64>) -> f64
    memref.atomic_rmw maxnumf %x, %reals[%c3] : (f64, memref<5xf64>) -> f64
    memref.atomic_rmw minnumf %x, %reals[%c4] : (f64, memref<5xf64>) -> f64
    memref.generic_atomic_rmw %ints[%c9] : memref<10xi32> {
    ^bb0(%old: i32):
      %square = arith.muli %k, %k : i32
      %new = arith.addi %old, %square : i32
      memref.atomic_yield %new : i32
    }
  }
  %right_ints = memref.get_global @right_ints : memref<10xi32>
  scf.for %i = %c0 to %c10 step %c1 {
    %got = memref.load %ints[%i] : memref<10xi32>
    %wanted = memref.load %right_ints[%i] : memref<10xi32>
    %same = arith.cmpi eq, %got, %wanted : i32
    cf.assert %same, "wrong value"
  }
  %right_reals = memref.get_global @right_reals : memref<5xf64>
  scf.for %i = %c0 to %c5 step %c1 {
    %got = memref.load %reals[%i] : memref<5xf64>
    %wanted = memref.load %right_reals[%i] : memref<5xf64>
    %same = arith.cmpf oeq, %got, %wanted : f64
    cf.assert %same, "wrong value"
  }
  %status = arith.constant 0 : i32
  return %status : i32
}
