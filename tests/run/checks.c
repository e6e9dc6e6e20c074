// The checks that the programs in this folder share. It is compiled without OpenMP.
//
// Each check takes a number that is unique in its program, and a failure prints that number.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int omp_get_thread_num(void);
int omp_get_num_threads(void);

// Values

void expect(int64_t check, int64_t found, int64_t wanted) {
  if (found != wanted) {
    fprintf(stderr, "check %ld: found %ld, wanted %ld\n", check, found, wanted);
    _exit(1);
  }
}

void expect_true(int64_t check, bool holds) { expect(check, holds, true); }

void expect_at(int64_t check, const int64_t *found, int64_t wanted) { expect(check, *found, wanted); }

void expect_float(int64_t check, double found, double wanted) {
  if (found != wanted) {
    fprintf(stderr, "check %ld: found %g, wanted %g\n", check, found, wanted);
    _exit(1);
  }
}

// `found` holds `count` numbers that rise from `first` by `step`.
void expect_series(int64_t check, const int64_t *found, int64_t count, int64_t first, int64_t step) {
  for (int64_t i = 0; i < count; i++)
    expect(check, found[i], first + i * step);
}

void expect_bytes(int64_t check, const uint8_t *found, const uint8_t *wanted, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    expect(check, found[i], wanted[i]);
}

void expect_aligned(int64_t check, uintptr_t address, int64_t bytes) {
  expect_true(check, address != 0);
  expect(check, address % bytes, 0);
}

// Makes a number that is known only at run time.
int64_t opaque(int64_t number) { return number; }

// Not atomic.
void add(int64_t *to, int64_t number) { *to += number; }

// Adds a series such as `expect_series` takes.
void add_series(int64_t *to, int64_t count, int64_t first, int64_t step) {
  for (int64_t i = 0; i < count; i++)
    to[i] += first + i * step;
}

// Threads

int64_t thread(void) { return omp_get_thread_num(); }

int64_t team_size(void) { return omp_get_num_threads(); }

// Gives other threads time to overtake, if nothing holds them back.
void dawdle(void) { usleep(3000); }

// Adds 1 atomically, and gives the old value.
int64_t post(int64_t *counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_ACQ_REL); }

// Waits for `count` posts, and fails long before the test's time limit.
void await(int64_t check, int64_t *counter, int64_t count) {
  for (int tries = 0; __atomic_load_n(counter, __ATOMIC_ACQUIRE) < count; tries++) {
    expect_true(check, tries < 100000);
    usleep(200);
  }
}

// Adds 1 so slowly that threads lose updates unless they exclude one another.
void add_slowly(int64_t *to) {
  int64_t old = *to;
  usleep(100);
  *to = old + 1;
}

// A log of iterations. Recording orders no memory, so it hides no race from the sanitizer.

static struct visit {
  int64_t index, owner;
} visits[1 << 14];
static int64_t visit_count;

void visit_as(int64_t index, int64_t owner) {
  size_t place = __atomic_fetch_add(&visit_count, 1, __ATOMIC_RELAXED);
  if (place >= sizeof visits / sizeof *visits)
    abort();
  visits[place] = (struct visit){index, owner};
}

void visit(int64_t index) { visit_as(index, thread()); }

static int by_index(const void *a, const void *b) {
  int64_t left = ((const struct visit *)a)->index, right = ((const struct visit *)b)->index;
  return (left > right) - (left < right);
}

static void sort_visits(void) { qsort(visits, visit_count, sizeof *visits, by_index); }

// The log is `count` indices that go from `first` by `step`. Like each check below, empties it.
void expect_in_order(int64_t check, int64_t count, int64_t first, int64_t step) {
  expect(check, visit_count, count);
  for (int64_t i = 0; i < count; i++)
    expect(check, visits[i].index, (uint64_t)first + (uint64_t)i * step);
  visit_count = 0;
}

// The log holds each index of a rising series once, in any order.
void expect_visits(int64_t check, int64_t count, int64_t first, int64_t step) {
  sort_visits();
  expect_in_order(check, count, first, step);
}

// The log is the one-digit `indices`, in that order.
void expect_sequence(int64_t check, const char *indices) {
  expect(check, visit_count, strlen(indices));
  for (int64_t i = 0; indices[i]; i++)
    expect(check, visits[i].index, indices[i] - '0');
  visit_count = 0;
}

// The log holds each index from 0 once, and index `i` has the one-digit owner `owners[i]`.
void expect_owners(int64_t check, const char *owners) {
  expect_visits(check, strlen(owners), 0, 1);
  for (int64_t i = 0; owners[i]; i++)
    expect(check, visits[i].owner, owners[i] - '0');
}

// The log holds `0..count`, and the owner changes only at multiples of `chunk`.
void expect_chunks(int64_t check, int64_t count, int64_t chunk) {
  expect_visits(check, count, 0, 1);
  for (int64_t i = 0; i < count; i++)
    expect(check, visits[i].owner, visits[i - i % chunk].owner);
}

// The log holds `0..count`, and each owner has met its indices in rising order.
void expect_monotonic(int64_t check, int64_t count) {
  for (int64_t later = 0; later < visit_count; later++)
    for (int64_t earlier = 0; earlier < later; earlier++)
      if (visits[earlier].owner == visits[later].owner)
        expect_true(check, visits[earlier].index < visits[later].index);
  expect_visits(check, count, 0, 1);
}

// Objects for recipes. Each owns a number on the heap, so copying its bytes will not do.

typedef int64_t *object;
static int64_t objects_made, objects_destroyed;

void object_init(object *self) {
  *self = calloc(1, sizeof **self);
  __atomic_fetch_add(&objects_made, 1, __ATOMIC_RELAXED);
}

void object_add(object *self, int64_t number) { **self += number; }

void object_copy(object *to, object *from) { **to = **from; }

void object_combine(object *into, object *from) { **into += **from; }

void object_destroy(object *self) {
  if (!*self)
    abort();
  free(*self);
  *self = NULL;
  __atomic_fetch_add(&objects_destroyed, 1, __ATOMIC_RELAXED);
}

void expect_object(int64_t check, object *self, int64_t wanted) { expect(check, **self, wanted); }

// Every object has been destroyed. Gives how many were made since the last such check.
int64_t expect_no_objects(int64_t check) {
  int64_t made = objects_made;
  expect(check, objects_destroyed, made);
  objects_made = objects_destroyed = 0;
  return made;
}
