// exit: 30
func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c8 = arith.constant 8 : index
  %n = arith.constant 64 : index
  %one = arith.constant 1.0 : f32
  %a = memref.alloc() : memref<128xf32>
  %b = memref.alloc() : memref<128xf32>
  linalg.fill ins(%one : f32) outs(%a : memref<128xf32>)
  linalg.fill ins(%one : f32) outs(%b : memref<128xf32>)
  scf.parallel (%i) = (%c0) to (%n) step (%c8) {
    %x = memref.load %a[%i] : memref<128xf32>
    %v = vector.load %a[%i] : memref<128xf32>, vector<8xf32>
    %w = vector.broadcast %x : f32 to vector<8xf32>
    %k = arith.constant dense<2.0> : vector<8xf32>
    %f = vector.fma %v, %w, %k : vector<8xf32>
    %y = vector.extract %f[1] : f32 from vector<8xf32>
    memref.store %y, %b[%i] : memref<128xf32>
  }
  %r = memref.load %b[%c8] : memref<128xf32>
  %ten = arith.constant 10.0 : f32
  %t = arith.mulf %r, %ten : f32
  %k = arith.fptosi %t : f32 to i32
  return %k : i32
}
