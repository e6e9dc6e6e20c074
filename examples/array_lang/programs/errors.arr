# An error leaves a parallel loop as it would a serial one: that of the earliest iteration wins.

fn first_negative(xs: array) -> int {
  try {
    for i in 0..len(xs) {
      if xs[i] < 0.0 {
        raise i;
      }
    }
  } catch place {
    return place;
  }
  return len(xs);
}

fn main() -> int {
  let xs = array(100000);
  print first_negative(xs);  # prints 100000
  xs[99000] = 0.0 - 1.0;
  xs[31337] = 0.0 - 2.0;
  xs[60000] = 0.0 - 3.0;
  print first_negative(xs);  # prints 31337

  try {
    for a in 1..1000, b in 1..a {
      for c in a..2 * a {
        if a * a + b * b == c * c {
          raise 100 * b + 10 * a + c;
        }
      }
    }
  } catch triple {
    print triple;  # prints 345
  }
  return 0;
}
