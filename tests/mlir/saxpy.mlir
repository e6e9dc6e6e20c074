// exit: 6
func.func @saxpy(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %u = memref.load %x[%i] : memref<?xf32>
    %v = memref.load %y[%i] : memref<?xf32>
    %m = arith.mulf %a, %u : f32
    %s = arith.addf %m, %v : f32
    memref.store %s, %y[%i] : memref<?xf32>
  }
  return
}
func.func @main() -> i32 {
  %n = arith.constant 1000 : index
  %c7 = arith.constant 777 : index
  %two = arith.constant 2.0 : f32
  %x = memref.alloc(%n) : memref<?xf32>
  %y = memref.alloc(%n) : memref<?xf32>
  linalg.fill ins(%two : f32) outs(%x : memref<?xf32>)
  linalg.fill ins(%two : f32) outs(%y : memref<?xf32>)
  call @saxpy(%two, %x, %y) : (f32, memref<?xf32>, memref<?xf32>) -> ()
  %r = memref.load %y[%c7] : memref<?xf32>
  %k = arith.fptosi %r : f32 to i32
  memref.dealloc %x : memref<?xf32>
  return %k : i32
}
