// Compares each choice to fork in overlap.omp with the bytes that its iterations access.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_COLUMNS = 7, MIDDLE = 4096, TRIES = 3000 };

void copy(char *to, int64_t to_i, int64_t to_j, char *from, int64_t from_i, int64_t from_j,
          int64_t rows, int64_t columns, int64_t lean, int64_t *gangs);
void shift(char *array, int64_t offset, int64_t stride_i, int64_t stride_j, const int64_t *length,
           int64_t columns, int64_t *gangs);

typedef struct {
  int64_t start, i, j;
} View;

typedef struct {
  View to, from;
  int64_t rows, columns, lean;
  bool in_place;
} Case;

static char memory[2 * MIDDLE];

static int64_t place(View view, int64_t i, int64_t j) { return view.start + i * view.i + j * view.j; }

static bool columns_meet(Case it, int64_t writer, int64_t other) {
  for (int64_t i = 1; i <= it.rows; i++) {
    for (int64_t k = 1; k <= it.rows; k++) {
      int64_t written = place(it.to, i + it.lean * writer, writer), row = k + it.lean * other;
      if (llabs(written - place(it.to, row, other)) < 4) return true;
      if (llabs(written - place(it.from, row, other)) < 4) return true;
    }
  }
  return false;
}

static bool is_independent(Case it) {
  int64_t step = it.in_place ? 2 : 1;
  for (int64_t writer = it.columns; writer > 0; writer -= step) {
    for (int64_t other = it.columns; other > 0; other -= step) {
      if (writer != other && columns_meet(it, writer, other)) return false;
    }
  }
  return true;
}

static bool forks(Case it) {
  int64_t gangs[MOST_COLUMNS + 1] = {0};
  char *to = memory + MIDDLE + it.to.start, *from = memory + MIDDLE + it.from.start;
  if (it.in_place) {
    shift(to, from - to, it.to.i, it.to.j, &it.rows, it.columns, gangs);
  } else {
    copy(to, it.to.i, it.to.j, from, it.from.i, it.from.j, it.rows, it.columns, it.lean, gangs);
  }
  for (int64_t j = 1; j < it.columns; j++) {
    if (gangs[j] != 0 && gangs[j] != gangs[it.columns]) return true;
  }
  return false;
}

static int64_t between(int64_t least, int64_t most) { return least + rand() % (most - least + 1); }

static int64_t any_stride(void) { return rand() % 2 ? 4 * between(-3, 3) : 2 * between(-24, 24); }

static Case any_case(void) {
  Case it = {.rows = between(1, 3), .columns = between(2, MOST_COLUMNS), .in_place = rand() % 2};
  it.to = (View){0, any_stride(), any_stride()};
  it.from = (View){rand() % 2 ? between(-12, 12) : between(-200, 200), it.to.i, it.to.j};
  if (!it.in_place) {
    it.from.i = any_stride();
    it.from.j = any_stride();
    it.lean = rand() % 3 ? 0 : between(-1, 1);
  }
  return it;
}

int main(void) {
  for (int try = 0; try < TRIES; try++) {
    Case it = any_case();
    if (forks(it) && !is_independent(it)) {
      fprintf(stderr, "case %d forks, and is not independent\n", try);
      return 1;
    }
  }

  // The length of a column lies in the array. Copied onto itself, it stays as it is.
  int64_t array[16] = {[10] = 2}, gangs[MOST_COLUMNS + 1] = {0};
  shift((char *)array, 0, 8, 24, &array[10], 3, gangs);
  if (gangs[1] != gangs[3]) {
    fprintf(stderr, "a loop that writes its own bound forks\n");
    return 1;
  }

  // What programs usually do must fork, unless the optimiser is off and nothing does.
  const Case usual[] = {
      {.to = {0, 4, 12}, .from = {1000, 4, 12}, .rows = 3, .columns = 5},
      {.to = {0, -4, -12}, .from = {1000, 20, 4}, .rows = 3, .columns = 5},
      {.to = {0, 20, 4}, .from = {1000, 4, 12}, .rows = 3, .columns = 5},
      {.to = {0, 4, 40}, .from = {1000, 4, 40}, .rows = 3, .columns = 5, .lean = 1},
      {.to = {0, 4, 8}, .from = {4, 4, 8}, .rows = 3, .columns = 5, .in_place = true},
      {.to = {0, 20, 4}, .from = {-20, 20, 4}, .rows = 3, .columns = 5, .in_place = true},
  };
  for (size_t number = 1; number < sizeof usual / sizeof *usual; number++) {
    if (forks(usual[number]) != forks(usual[0])) {
      fprintf(stderr, "usual case %zu is not treated as the first is\n", number);
      return 1;
    }
  }
  return 0;
}
