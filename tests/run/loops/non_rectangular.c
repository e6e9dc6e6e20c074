// Tries the nests of non_rectangular.omp, and compares them with plain loops.

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int omp_get_thread_num(void);
int omp_get_num_threads(void);

// `i` goes from `a` to `b` in steps of `s`, and `j` from `i * f + o` to `i * g + p`.
typedef void nest(int64_t a, int64_t b, int64_t s, int64_t f, int64_t o, int64_t g, int64_t p);
nest even_shares, round_robin, dynamic, guided, runtime, by_rows, concurrent, tasks, in_order;
nest downwards, in_threes, with_a_third, with_one_between, chained, copies, lanes;
nest tasks_with_lanes, only_lanes, league, counted, conditional, scanned;
void first_of_each_share(int32_t n);

enum third { NONE, THREE, FROM_I_THROUGH_J };

static const struct form {
  const char *name;
  nest *run;
  // That of `j`. With any but 1, `j` reaches its end.
  int64_t step;
  enum third third;
  bool visits;
} forms[] = {
#define FORM(name, ...) {#name, name, __VA_ARGS__}
    FORM(even_shares, 1, NONE, true),
    FORM(round_robin, 1, NONE, true),
    FORM(dynamic, 1, NONE, true),
    FORM(guided, 1, NONE, true),
    FORM(runtime, 1, NONE, true),
    FORM(by_rows, 1, NONE, true),
    FORM(concurrent, 1, NONE, true),
    FORM(tasks, 1, NONE, true),
    FORM(in_order, 1, NONE, true),
    FORM(downwards, -1, NONE, true),
    FORM(in_threes, 3, NONE, true),
    FORM(with_a_third, 1, THREE, true),
    FORM(with_one_between, 1, THREE, true),
    FORM(chained, 1, FROM_I_THROUGH_J, true),
    FORM(copies, 1, NONE, false),
    FORM(lanes, 1, NONE, false),
    FORM(tasks_with_lanes, 1, NONE, false),
    FORM(only_lanes, 1, NONE, false),
    FORM(league, 1, NONE, true),
    FORM(counted, 1, NONE, true),
    FORM(conditional, 1, NONE, false),
    FORM(scanned, 1, NONE, true),
};

static const int64_t shapes[][7] = {
    {0, 13, 1, 0, 0, 1, 0},    // A triangle whose first row is empty.
    {0, 13, 1, 1, 1, 0, 13},   // One whose last row is.
    {12, -1, -1, 0, 0, 1, 1},  // The outer index falls.
    {-9, 9, 2, -1, 0, 1, 0},   // Half of the rows are empty.
    {-9, 9, 3, 2, -3, -1, 4},  // The other half.
    {0, 9, 1, 1, -2, 1, 3},    // A band.
    {0, 9, 1, 1, 3, 1, -2},    // A band that only a falling index visits.
    {0, 4, 1, 0, 0, 23, -30},  // Rows that grow quickly.
    {5, 5, 1, 0, 0, 1, 0},     // No rows.
    {3, 4, 1, 1, 0, 1, 1},     // One iteration.
};

enum { MOST = 4096 };
static struct point { int64_t i, j, k; } wanted[MOST], seen[MOST];
static int64_t wanted_count;
static atomic_int seen_count;
static int owners[MOST], team_size;
static const struct form *form;
static size_t shape;

static void check(bool holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "%s, shape %zu: %s\n", form ? form->name : "large", shape, what);
    _exit(1);
  }
}

static int64_t key(struct point at) { return at.i * 1000 + at.j; }

static int64_t number_of(struct point at) {
  for (int64_t n = 0; n < wanted_count; n++)
    if (wanted[n].i == at.i && wanted[n].j == at.j && wanted[n].k == at.k)
      return n;
  return -1;
}

void visit(int64_t i, int64_t j, int64_t k) {
  int n = seen_count++;
  check(n < MOST, "too many iterations");
  seen[n] = (struct point){i, j, k};
  owners[n] = omp_get_thread_num();
  if (n == 0)
    team_size = omp_get_num_threads();
}

void expect_number(int64_t i, int64_t j, int64_t number) {
  check(number_of((struct point){i, j, 0}) == number, "an iteration has the wrong number");
  visit(i, j, 0);
}

void visit_in_order(int64_t i, int64_t j) { expect_number(i, j, seen_count); }

void expect_sum(int64_t sum) {
  for (int64_t n = 0; n < wanted_count; n++)
    sum -= key(wanted[n]);
  check(sum == 0, "the sum is wrong");
}

void expect_last(int64_t last) {
  check(wanted_count == 0 || last == key(wanted[wanted_count - 1]), "the last value is wrong");
}

void expect_last_odd(int64_t last) {
  int64_t odd = -1;
  for (int64_t n = 0; n < wanted_count; n++)
    odd = wanted[n].j & 1 ? key(wanted[n]) : odd;
  check(last == odd, "the last odd value is wrong");
}

static void list_iterations(const int64_t c[7]) {
  wanted_count = 0;
  for (int64_t i = c[0]; c[2] > 0 ? i < c[1] : i > c[1]; i += c[2]) {
    int64_t end = i * c[5] + c[6] - (form->step == 1);
    for (int64_t j = i * c[3] + c[4]; form->step > 0 ? j <= end : j >= end; j += form->step) {
      int64_t first = form->third == FROM_I_THROUGH_J ? i : 0;
      int64_t last = form->third == NONE ? 0 : form->third == THREE ? 2 : j;
      for (int64_t k = first; k <= last; k++)
        wanted[wanted_count++] = (struct point){i, j, k};
    }
  }
}

static void check_visits(void) {
  bool is_seen[MOST] = {false};
  int64_t shares[64] = {0};
  check(seen_count == wanted_count, "the number of iterations is wrong");
  for (int n = 0; n < seen_count; n++) {
    int64_t number = number_of(seen[n]);
    check(number >= 0 && !is_seen[number], "an iteration is foreign, or runs twice");
    is_seen[number] = true;
    shares[owners[n]]++;
  }
  for (int thread = 0; form->run == even_shares && seen_count > 0 && thread < team_size; thread++)
    check(shares[thread] == (wanted_count + team_size - 1 - thread) / team_size, "a share is uneven");
}

static void check_large_triangle(void) {
  const int64_t rows = 2000000000, quarter = rows * (rows + 1) / 2 / 4;
  seen_count = 0;
  first_of_each_share(rows);
  check(seen_count == 4, "a thread has gone on");
  for (int n = 0; n < 4; n++) {
    struct point at = seen[n];
    check(at.j <= at.i && at.i * (at.i + 1) / 2 + at.j == owners[n] * quarter, "a share is misplaced");
  }
}

int main(void) {
  check_large_triangle();
  for (form = forms; form < forms + sizeof forms / sizeof *forms; form++)
    for (shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
      const int64_t *c = shapes[shape];
      list_iterations(c);
      seen_count = 0;
      form->run(c[0], c[1], c[2], c[3], c[4], c[5], c[6]);
      if (form->visits)
        check_visits();
    }
  return 0;
}
