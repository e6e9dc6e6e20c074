// The rest of foreign_body.omp. It is compiled without OpenMP.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef int64_t body(void *context, int64_t first, int64_t end);
int64_t parallel_sum(body *body, void *context, int64_t count, int64_t chunk);

struct range {
  int64_t first, end;
};

static bool is_prime(int64_t number) {
  for (int64_t divisor = 2; divisor * divisor <= number; divisor++)
    if (number % divisor == 0)
      return false;
  return true;
}

static int64_t count_primes(void *context, int64_t first, int64_t end) {
  const struct range *range = context;
  int64_t primes = 0;
  for (int64_t i = first; i < end; i++)
    primes += is_prime(range->first + i);
  return primes;
}

int main(void) {
  struct range range = {2, 100000};
  int64_t primes = parallel_sum(count_primes, &range, range.end - range.first, 1024);
  printf("%lld primes below %lld\n", (long long)primes, (long long)range.end);
  return primes != 9592;
}
