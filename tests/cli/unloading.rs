//! Shared libraries that their host closes, and loads again.

use libtest_mimic::Trial;

use crate::Folder;
use crate::support::{NATIVE, Outcome, succeed};

/// Loads each library in turn, and prints what two calls give and whether it stays when closed.
const HOST: &str = r#"#include <dlfcn.h>
#include <stdio.h>
int omp_get_max_threads(void);
int main(int count, char **files) {
  omp_get_max_threads();
  for (int i = 1; i < count; i++) {
    void *library = dlopen(files[i], RTLD_NOW);
    if (!library) return puts(dlerror());
    long (*sum)(void) = (long (*)(void))dlsym(library, "sum");
    long first = sum(), second = sum();
    dlclose(library);
    printf("%ld %ld %s;", first, second, dlopen(files[i], RTLD_NOW | RTLD_NOLOAD) ? "kept" : "gone");
  }
}"#;

pub fn trials() -> Vec<Trial> {
    trials![NATIVE;
        a_local_threadprivate_global_starts_afresh,
        a_library_stays_for_a_threadprivate_global_that_others_may_name,
        a_constructor_may_fork,
        a_program_starts_with_no_errno,
    ]
}

/// Each of five threads adds one to its copy of the last of so many `words`, which all `start` alike.
fn counter(linkage: &str, align: u32, words: u32, start: u32) -> String {
    format!(
        "global {linkage} @g align {align} = [{words} x i64] splat {start}
        func @sum() -> i64 {{
          %sum = alloca i64
          store i64 0, %sum
          omp.parallel num_threads(5) reduction(add i64 %sum -> %part) {{
            %own = omp.threadprivate @g
            %last = gep i64, %own, {last}
            %old = load i64, %last
            %new = add %old, 1
            store %new, %last
            omp.critical {{ store %new, %part terminator }}
            terminator
          }}
          %result = load i64, %sum
          return %result
        }}",
        last = words - 1
    )
}

/// Builds two libraries, the second from an object, and has the host load each twice.
fn reload(folder: &Folder, first: &str, second: &str) -> Outcome<String> {
    folder.write("a.omp", first)?;
    folder.write("b.omp", second)?;
    folder.write("host.c", HOST)?;
    for command in ["build --shared a.omp", "build -c b.omp", "build host.c"] {
        folder.run(command)?.exits(0)?;
    }
    succeed(folder.command("clang-22").args(["-shared", "b.o", "-o", "libb.so"]))?;
    let mut host = folder.command(folder.path("a.out"));
    Ok(succeed(host.args(["./liba.so", "./libb.so", "./liba.so", "./libb.so"]))?.stdout)
}

fn a_local_threadprivate_global_starts_afresh(folder: &Folder) -> Outcome {
    for align in [8, 256] {
        let (small, large) = (counter("internal", align, 1, 10), counter("internal", align, 9, 20));
        assert_eq!(reload(folder, &small, &large)?, "55 60 gone;105 110 gone;".repeat(2));
    }
    Ok(())
}

fn a_library_stays_for_a_threadprivate_global_that_others_may_name(folder: &Folder) -> Outcome {
    for align in [8, 256] {
        let printed = reload(folder, &counter("", align, 1, 10), &counter("", align, 9, 20))?;
        assert_eq!(printed, "55 60 kept;105 110 kept;65 70 kept;115 120 kept;");
    }
    Ok(())
}

/// The loader holds its lock meanwhile, so the team must not need it.
fn a_constructor_may_fork(folder: &Folder) -> Outcome {
    let early = |linkage| {
        counter(linkage, 8, 1, 10) + "func internal constructor @early() { call @sum() return }"
    };
    let printed = reload(folder, &early("internal"), &early(""))?;
    assert_eq!(printed, "60 65 gone;60 65 kept;60 65 gone;70 75 kept;");
    Ok(())
}

/// The loader cannot find a program by the bare name that it has when it comes from `PATH`.
fn a_program_starts_with_no_errno(folder: &Folder) -> Outcome {
    let main = "func @__errno_location() -> ptr
    func @main() -> i32 { %at = call @__errno_location()  %errno = load i32, %at  return %errno }";
    folder.write("a.omp", counter("", 8, 1, 10) + main)?;
    folder.run("build a.omp -o program")?.exits(0)?;
    succeed(folder.command("program").env("PATH", folder.path("")))?;
    Ok(())
}
