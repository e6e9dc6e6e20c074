# Heat spreads along a rod whose ends are held at 0 and 100 degrees, until nothing changes.

fn rod(points: int) -> array {
  let heat = array(points);
  heat[points - 1] = 100.0;
  return heat;
}

fn relax(to: array, from: array) {
  for i in 1..len(to) - 1 {
    to[i] = (from[i - 1] + from[i + 1]) / 2.0;
  }
}

fn main() -> int {
  let old = rod(9);
  let new = rod(9);
  let change = 1.0;
  while change > 0.000000001 {
    relax(new, old);
    relax(old, new);
    change = sqrt(sum i in 0..len(old) { (old[i] - new[i]) * (old[i] - new[i]) });
  }
  print old[4];                        # prints 50.000000
  print min i in 1..8 { old[i] };      # prints 12.500000
  print max i in 1..8 { old[i] };      # prints 87.500000
  return 0;
}
