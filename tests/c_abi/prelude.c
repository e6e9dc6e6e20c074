#include <stdarg.h>

int putchar(int);

#if defined __x86_64__ && !defined __APPLE__
typedef __float128 quad;
#else
typedef long double quad;
#endif

enum job { FILL, CHECK };

static int checked, failed;

/* Under Apple's convention, the variadic functions of a Linux C library are out of reach. */
__attribute__((noinline)) static void say(unsigned number, const char *text) {
  if (number > 9)
    say(number / 10, "");
  putchar('0' + number % 10);
  while (*text)
    putchar(*text++);
}

static void fail(unsigned seed) {
  say(seed, " is the seed of a wrong value\n");
  failed = 1;
}

/* Fills or checks the bytes of one scalar or vector, which lies within `whole`. */
__attribute__((noinline)) static void leaf(void *whole, void *at, int size, int mask,
                                           unsigned seed, enum job job) {
  for (unsigned char *byte = at; size-- > 0; byte++) {
    unsigned offset = byte - (unsigned char *)whole;
    unsigned char wanted = (seed * 1000 + offset + 1) * 2654435761u >> 20 & mask;
    if (job == FILL)
      *byte = wanted;
    else if (*byte != wanted)
      return fail(seed);
  }
}

/* A narrow integer must arrive extended, which shows when it is passed on unchanged. */
__attribute__((noinline)) static void extended(int wide, int bits, unsigned seed) {
  if (wide != (bits == 1 ? wide & 1 : bits == 8 ? (signed char)wide : (short)wide))
    fail(seed);
}
