#include <stdint.h>

__attribute__((preserve_most)) void add_keeping_most(int64_t *to, int64_t number) { *to += number; }

typedef __attribute__((preserve_all)) void keeping_all(int64_t *, int64_t);

void call_keeping_all(keeping_all *function, int64_t *total, int64_t times) { function(total, times); }
