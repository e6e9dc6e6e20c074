// Vectors of two dimensions: a product of matrices, tile by tile.
func.func @expect(%got: f32, %wanted: f32) {
  %same = arith.cmpf oeq, %got, %wanted : f32
  cf.assert %same, "wrong value"
  return
}

func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %n = arith.constant 10 : index
  %zero = arith.constant 0.0 : f32
  %a = memref.alloc() {alignment = 64} : memref<10x10xf32>
  %fast = memref.alloc() : memref<10x10xf32>
  %plain = memref.alloc() : memref<10x10xf32>
  scf.parallel (%i, %j) = (%c0, %c0) to (%n, %n) step (%c1, %c1) {
    %k = affine.apply affine_map<(i, j) -> ((3 * i + j) mod 7)>(%i, %j)
    %whole = arith.index_cast %k : index to i32
    %real = arith.sitofp %whole : i32 to f32
    memref.store %real, %a[%i, %j] : memref<10x10xf32>
  }
  linalg.fill ins(%zero : f32) outs(%plain : memref<10x10xf32>)
  linalg.matmul ins(%a, %a : memref<10x10xf32>, memref<10x10xf32>) outs(%plain : memref<10x10xf32>)

  // The last tiles hang over the edge.
  scf.parallel (%i, %j) = (%c0, %c0) to (%n, %n) step (%c4, %c4) {
    %none = arith.constant dense<0.0> : vector<4x4xf32>
    %tile = scf.for %k = %c0 to %n step %c4 iter_args(%sum = %none) -> vector<4x4xf32> {
      %l = vector.transfer_read %a[%i, %k], %zero : memref<10x10xf32>, vector<4x4xf32>
      %r = vector.transfer_read %a[%k, %j], %zero : memref<10x10xf32>, vector<4x4xf32>
      %next = vector.contract {
        indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
        iterator_types = ["parallel", "parallel", "reduction"]
      } %l, %r, %sum : vector<4x4xf32>, vector<4x4xf32> into vector<4x4xf32>
      scf.yield %next : vector<4x4xf32>
    }
    vector.transfer_write %tile, %fast[%i, %j] : vector<4x4xf32>, memref<10x10xf32>
  }
  scf.parallel (%i, %j) = (%c0, %c0) to (%n, %n) step (%c1, %c1) {
    %got = memref.load %fast[%i, %j] : memref<10x10xf32>
    %wanted = memref.load %plain[%i, %j] : memref<10x10xf32>
    func.call @expect(%got, %wanted) : (f32, f32) -> ()
  }

  // Rows of three lanes are padded in memory, and those of a constant are not.
  %m = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : vector<2x3xf32>
  %one = memref.load %a[%c0, %c1] : memref<10x10xf32>
  %ones = vector.broadcast %one : f32 to vector<2x3xf32>
  %same = arith.mulf %m, %ones : vector<2x3xf32>
  %turned = vector.transpose %same, [1, 0] : vector<2x3xf32> to vector<3x2xf32>
  %flat = vector.shape_cast %turned : vector<3x2xf32> to vector<6xf32>
  %picked = vector.shuffle %flat, %flat [3, -1, 7] : vector<6xf32>, vector<6xf32>
  %twenty = arith.constant 20.0 : f32
  %five = vector.extract %picked[0] : f32 from vector<3xf32>
  %four = vector.extract %picked[2] : f32 from vector<3xf32>
  %product = arith.mulf %five, %four : f32
  call @expect(%product, %twenty) : (f32, f32) -> ()

  %on = arith.constant dense<[[true, false, true], [false, false, true]]> : vector<2x3xi1>
  %twos = arith.constant dense<2.0> : vector<2x3xf32>
  %chosen = arith.select %on, %same, %twos : vector<2x3xi1>, vector<2x3xf32>
  %row = vector.extract %chosen[1] : vector<3xf32> from vector<2x3xf32>
  %largest = vector.reduction <maximumf>, %row : vector<3xf32> into f32
  %total = vector.reduction <add>, %row fastmath<reassoc> : vector<3xf32> into f32
  %both = arith.addf %largest, %total : f32
  %sixteen = arith.constant 16.0 : f32
  call @expect(%both, %sixteen) : (f32, f32) -> ()

  %woven = vector.interleave %row, %row : vector<3xf32> -> vector<6xf32>
  %evens, %odds = vector.deinterleave %woven : vector<6xf32> -> vector<3xf32>
  %outer = vector.outerproduct %evens, %odds : vector<3xf32>, vector<3xf32>
  %corner = vector.extract %outer[2, 2] : f32 from vector<3x3xf32>
  %square = arith.constant 36.0 : f32
  call @expect(%corner, %square) : (f32, f32) -> ()
  %status = arith.constant 0 : i32
  return %status : i32
}
