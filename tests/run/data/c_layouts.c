typedef double wide __attribute__((vector_size(32)));
struct tagged { char tag; wide lanes; short tail; };
struct both { int index; struct tagged each[2]; };

struct tagged last(struct both both) { return both.each[both.index]; }
