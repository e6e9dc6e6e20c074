# The area under 4 / (1 + x * x) between 0 and 1, by the midpoint rule.

fn height(x: real) -> real {
  return 4.0 / (1.0 + x * x);
}

fn main() -> int {
  let n = 100000;
  let width = 1.0 / real(n);
  print width * sum i in 0..n { height((real(i) + 0.5) * width) };  # prints 3.141593
  return 0;
}
