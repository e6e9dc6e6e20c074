//! Tasks that are made for threads which their host starts and ends.

use libtest_mimic::Trial;

use crate::Folder;
use crate::support::{NATIVE, Outcome, succeed};

/// Calls `sum` from one short thread after another, then from three at a time, then by itself.
/// Prints how many results were wrong, and whether the heap has grown by more than the workers' own
/// pools, which are a megabyte each.
const HOST: &str = r#"#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
long sum(void);
static _Atomic int wrong;
static void *call(void *unused) {
  wrong += sum() != 4950;
  return unused;
}
static long heap_after(int rounds, int count) {
  for (pthread_t threads[3]; rounds > 0; rounds--) {
    for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, call, NULL);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  }
  return (long)mallinfo2().uordblks;
}
int main(void) {
  mallopt(M_PERTURB, 0xa5);
  long before = heap_after(50, 1), after = heap_after(2000, 1);
  heap_after(20, 3);
  call(NULL);
  printf("%d wrong, %s", wrong, after - before > 6 << 20 ? "growing" : "steady");
}"#;

const ADD: &str = "rmw add %sum, %i relaxed";

pub fn trials() -> Vec<Trial> {
    trials![NATIVE;
        any_thread_may_make_them,
        they_may_make_others,
        they_keep_the_order_of_their_dependences,
        they_may_wait_for_an_event,
    ]
}

/// Prints what the host finds with each size of team, where `body` adds up the numbers below 100.
fn host(folder: &Folder, body: &str) -> Outcome<Vec<String>> {
    let text = format!(
        "func @omp_fulfill_event(ptr)
        func @sum() -> i64 {{
          %sum = alloca i64
          store i64 0, %sum
          omp.parallel {{ {body} terminator }}
          %result = load i64, %sum
          return %result
        }}"
    );
    folder.write("sum.omp", text)?;
    folder.write("host.c", HOST)?;
    folder.run("build sum.omp host.c -o host")?.exits(0)?;
    let with_team = |threads| {
        Ok(succeed(folder.command(folder.path("host")).env("OMP_NUM_THREADS", threads))?.stdout)
    };
    ["1", "2", "5"].into_iter().map(with_team).collect()
}

/// Has the thread that `directive` chooses run `body` for each `%i` below 100.
fn each(directive: &str, body: &str) -> String {
    format!(
        "omp.{directive} {{
          jump ^top(i64 0)
        ^top(%i: i64):
          {body}
          %next = add %i, 1
          %more = icmp slt %next, 100
          branch %more, ^top(%next), ^end
        ^end:
          terminator
        }}"
    )
}

fn any_thread_may_make_them(folder: &Folder) -> Outcome {
    let task = format!("omp.task {{ {ADD} terminator }}");
    let everyone = format!("omp.for %i: i64 = 0 to 100 {{ {task} yield }}");
    for body in [each("masked", &task), everyone] {
        assert_eq!(host(folder, &body)?, ["0 wrong, steady"; 3]);
    }
    Ok(())
}

fn they_may_make_others(folder: &Folder) -> Outcome {
    let tasks = format!("omp.task {{ omp.task {{ {ADD} terminator }} terminator }}");
    assert_eq!(host(folder, &each("single", &tasks))?, ["0 wrong, steady"; 3]);
    Ok(())
}

/// Each adds its number only if all the smaller ones have been added.
fn they_keep_the_order_of_their_dependences(folder: &Folder) -> Outcome {
    let task = "omp.task depend(inout %sum) {
      %old = load i64, %sum
      %previous = sub %i, 1
      %twice = mul %i, %previous
      %wanted = udiv %twice, 2
      %is_next = icmp eq %old, %wanted
      %new = add %old, %i
      %kept = select %is_next, %new, %old
      store %kept, %sum
      terminator
    }";
    assert_eq!(host(folder, &each("masked", task))?, ["0 wrong, steady"; 3]);
    Ok(())
}

fn they_may_wait_for_an_event(folder: &Folder) -> Outcome {
    let tasks = format!(
        "%handle = alloca ptr
        omp.task detach(%handle) {{ {ADD} terminator }}
        %event = load ptr, %handle
        omp.task {{ call @omp_fulfill_event(%event) terminator }}"
    );
    // libomp never frees the queue that it gives a team of one thread for an event.
    let printed = host(folder, &each("masked", &tasks))?;
    assert!(printed.iter().all(|it| it.starts_with("0 wrong")), "{printed:?}");
    Ok(())
}
