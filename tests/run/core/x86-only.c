#include <stdint.h>

__attribute__((ms_abi)) int64_t weigh(int64_t a, double b, int64_t c, int64_t d, int64_t e) {
  return a * 10000 + (int64_t)b * 1000 + c * 100 + d * 10 + e;
}

double imaginary_part_of(long double _Complex (*make)(void)) { return __imag__ make(); }

struct pair {
  long double first, second;
};

double second_of_struct(struct pair (*make)(void)) { return make().second; }
