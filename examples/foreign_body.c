// The rest of foreign_body.omp. It is compiled without OpenMP.

#include <stdint.h>
#include <stdio.h>

int64_t parallel_sum(int64_t (*body)(void *context, int64_t i), void *context, int64_t count);

struct range {
  int64_t first, end;
};

static int64_t is_prime(void *context, int64_t i) {
  const struct range *range = context;
  int64_t number = range->first + i;
  for (int64_t divisor = 2; divisor * divisor <= number; divisor++)
    if (number % divisor == 0)
      return 0;
  return 1;
}

int main(void) {
  struct range range = {2, 100000};
  int64_t primes = parallel_sum(is_prime, &range, range.end - range.first);
  printf("%lld primes below %lld\n", (long long)primes, (long long)range.end);
  return primes != 9592;
}
