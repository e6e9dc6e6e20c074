// The rest of cxx.omp.

#include <stdexcept>

extern "C" {
void after_a_region(long n);
int sum_of_outcomes(long n);

void may_throw(long n) {
  switch (n % 4) {
  case 1: throw std::out_of_range("one");
  case 2: throw std::runtime_error("two");
  case 3: throw 3;
  }
}
}

int main() {
  try {
    after_a_region(3);
  } catch (int) {
    return sum_of_outcomes(40) != 60;
  }
  return 2;
}
