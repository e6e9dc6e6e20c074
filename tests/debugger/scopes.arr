fn scale(xs: array, factor: real) {
  let shadowed = 1;
  if factor > 0.0 {
    let shadowed = 2.5;
    print shadowed;  # <inner>
  }
  print shadowed;  # <outer>
  for i in 0..len(xs), j in 0..i {
    let product = factor * xs[i];
    if j == 1 {
      print product;  # <pair>
    }
  }
}

fn main() -> int {
  let xs = array(3);
  xs[2] = 4.0;
  scale(xs, 1.5);
  return 0;
}

# gdb: break scale
# gdb: break <inner>
# gdb: break <outer>
# gdb: break <pair>
# gdb: run
# shows: scale (xs=..., factor=1.5)
# gdb: continue
# shows: scale (xs=..., factor=1.5)
# shows: print shadowed;
# gdb: print shadowed
# shows: = 2.5
# gdb: continue
# gdb: info locals
# shows: shadowed = 1
# gdb: continue
# shows: scale.omp_parallel.8
# gdb: info locals
# shows: product = 6
# shows: i = 2
# shows: j = 1
# gdb: print xs
# shows: = {0, 0, 4}
# gdb: print factor
# shows: = 1.5
