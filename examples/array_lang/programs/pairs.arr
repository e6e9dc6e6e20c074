# The distances between all pairs of points. Every thread gets as many pairs as any other.

fn distances(points: array, table: array) {
  let n = len(points);
  for i in 0..n, j in i + 1..n {
    let gap = points[j] - points[i];
    table[i * n + j] = gap;
  }
}

fn main() -> int {
  let n = 100;
  let points = array(n);
  for i in 0..n {
    points[i] = real(i) / 2.0;
  }
  let table = array(n * n);
  distances(points, table);
  print sum k in 0..n * n { table[k] };  # prints 83325.000000
  return 0;
}
