# Quicksort, with a task for each half.

fn swap(xs: array, i: int, j: int) {
  let kept = xs[i];
  xs[i] = xs[j];
  xs[j] = kept;
}

# Sorts from `low` up to `high`, and gives the number of comparisons.
fn sort(xs: array, low: int, high: int) -> int {
  if high - low < 2 { return 0; }
  let split = low;
  let i = low + 1;
  while i < high {
    if xs[i] < xs[low] {
      split = split + 1;
      swap(xs, split, i);
    }
    i = i + 1;
  }
  swap(xs, low, split);

  let left = 0;
  let right = 0;
  spawn {
    left = sort(xs, low, split);
    right = sort(xs, split + 1, high);
  }
  return left + right + (high - low - 1);
}

fn main() -> int {
  let n = 1009;
  let xs = array(n);
  for i in 0..n { xs[i] = real((i * 577 + 300) % n); }
  team { print sort(xs, 0, n); }                                  # prints 12210
  print sum i in 0..n { (xs[i] - real(i)) * (xs[i] - real(i)) };  # prints 0.000000
  return 0;
}
