// A masked access touches only the lanes that are on.
func.func @expect(%got: i32, %wanted: i32) {
  %same = arith.cmpi eq, %got, %wanted : i32
  cf.assert %same, "wrong value"
  return
}

func.func @sum(%a: memref<?xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %n = memref.dim %a, %c0 : memref<?xi32>
  %total = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%zero) -> i32 {
    %x = memref.load %a[%i] : memref<?xi32>
    scf.reduce(%x : i32) {
    ^bb0(%l: i32, %r: i32):
      %s = arith.addi %l, %r : i32
      scf.reduce.return %s : i32
    }
  }
  return %total : i32
}

func.func @expect_sum(%a: memref<?xi32>, %wanted: i32) {
  %got = call @sum(%a) : (memref<?xi32>) -> i32
  call @expect(%got, %wanted) : (i32, i32) -> ()
  return
}

func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n = arith.constant 61 : index
  %room = arith.constant 64 : index
  %zero = arith.constant 0 : i32
  %zeros = arith.constant dense<0> : vector<8xi32>
  %a = memref.alloc(%room) : memref<?xi32>
  %b = memref.alloc(%room) : memref<?xi32>
  linalg.fill ins(%zero : i32) outs(%a : memref<?xi32>)

  // a[i] = i, below 61.
  scf.parallel (%i) = (%c0) to (%n) step (%c8) {
    %left = arith.subi %n, %i : index
    %mask = vector.create_mask %left : vector<8xi1>
    %lanes = vector.step : vector<8xindex>
    %first = vector.broadcast %i : index to vector<8xindex>
    %places = arith.addi %first, %lanes : vector<8xindex>
    %numbers = arith.index_cast %places : vector<8xindex> to vector<8xi32>
    vector.maskedstore %a[%i], %mask, %numbers : memref<?xi32>, vector<8xi1>, vector<8xi32>
  }
  %all = arith.constant 1830 : i32
  call @expect_sum(%a, %all) : (memref<?xi32>, i32) -> ()

  // The odd ones, by a load and by a compressing store.
  %odd = arith.constant dense<[false, true, false, true, false, true, false, true]> : vector<8xi1>
  linalg.fill ins(%zero : i32) outs(%b : memref<?xi32>)
  scf.parallel (%i) = (%c0) to (%n) step (%c8) {
    %v = vector.maskedload %a[%i], %odd, %zeros : memref<?xi32>, vector<8xi1>, vector<8xi32> into vector<8xi32>
    vector.compressstore %b[%i], %odd, %v : memref<?xi32>, vector<8xi1>, vector<8xi32>
  }
  %odds = arith.constant 900 : i32
  call @expect_sum(%b, %odds) : (memref<?xi32>, i32) -> ()
  %spread = vector.expandload %b[%c8], %odd, %zeros : memref<?xi32>, vector<8xi1>, vector<8xi32> into vector<8xi32>
  %fourth = vector.extract %spread[3] : i32 from vector<8xi32>
  %eleven = arith.constant 11 : i32
  call @expect(%fourth, %eleven) : (i32, i32) -> ()

  // The even ones, gathered from the mirrored place and scattered back.
  %mirror = arith.constant dense<[7, 6, 5, 4, 3, 2, 1, 0]> : vector<8xi32>
  linalg.fill ins(%zero : i32) outs(%b : memref<?xi32>)
  scf.parallel (%i) = (%c0) to (%n) step (%c8) {
    %v = vector.gather %a[%i][%mirror], %odd, %zeros : memref<?xi32>, vector<8xi32>, vector<8xi1>, vector<8xi32> into vector<8xi32>
    vector.scatter %b[%i][%mirror], %odd, %v : memref<?xi32>, vector<8xi32>, vector<8xi1>, vector<8xi32>
  }
  %evens = arith.constant 930 : i32
  call @expect_sum(%b, %evens) : (memref<?xi32>, i32) -> ()

  // Past the end, a transfer gives its padding. A mask leaves lanes out of a reduction.
  %c60 = arith.constant 60 : index
  %c6 = arith.constant 6 : index
  %tail = vector.transfer_read %a[%c60], %eleven : memref<?xi32>, vector<8xi32>
  %six = vector.create_mask %c6 : vector<8xi1>
  %part = vector.mask %six { vector.reduction <add>, %tail : vector<8xi32> into i32 } : vector<8xi1> -> i32
  %padded = arith.constant 82 : i32
  call @expect(%part, %padded) : (i32, i32) -> ()
  %least = vector.mask %odd { vector.reduction <maxsi>, %tail : vector<8xi32> into i32 } : vector<8xi1> -> i32
  call @expect(%least, %eleven) : (i32, i32) -> ()
  %reals = arith.sitofp %tail : vector<8xi32> to vector<8xf32>
  %real = vector.mask %six { vector.reduction <add>, %reals : vector<8xf32> into f32 } : vector<8xi1> -> f32
  %whole = arith.fptosi %real : f32 to i32
  call @expect(%whole, %padded) : (i32, i32) -> ()

  // A mask is a row of bits.
  %byte = vector.bitcast %odd : vector<8xi1> to vector<1xi8>
  %bits = vector.extract %byte[0] : i8 from vector<1xi8>
  %number = arith.extui %bits : i8 to i32
  %pattern = arith.constant 0xAA : i32
  call @expect(%number, %pattern) : (i32, i32) -> ()
  return %zero : i32
}
