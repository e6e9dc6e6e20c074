#include <stdarg.h>

typedef double wide __attribute__((vector_size(32)));
struct box { wide lanes; };

wide doubled(wide lanes) { return lanes + lanes; }

struct box wrapped(struct box box) { return (struct box){box.lanes + box.lanes}; }

double total(int count, ...) {
  va_list rest;
  va_start(rest, count);
  wide lanes = va_arg(rest, wide);
  va_end(rest);
  return count * (lanes[0] + lanes[1] + lanes[2] + lanes[3]);
}
