//! `build` and `run`.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use libtest_mimic::Trial;
use omplower::{Library, Options};

use crate::support::{self, AARCH64, NATIVE, Outcome, SANITIZER, Tool, succeed};
use crate::{Folder, ODD_NAME, PI};

const PI_LINE: &str = "pi = 3.141592654\n";
const COUNT_THREADS: &str = "func @count_threads() -> i32 {
  %count = alloca i32
  store i32 0, %count
  omp.parallel {
    omp.atomic i32, %count update %old: i32 {
      %new = add %old, 1
      yield %new
    }
    terminator
  }
  %result = load i32, %count
  return %result
}";

pub fn trials() -> Vec<Trial> {
    let mut all = trials![[]; a_missing_clang_says_what_to_install];
    all.extend(trials![NATIVE;
        run_leaves_nothing_behind,
        run_passes_on_arguments_and_status,
        a_signal_leaves_nothing_behind,
        build_links_c_objects_and_libraries,
        merged_modules_are_optimised_as_one,
        levels_are_right_when_linked_with_clangs_regions,
        targets_start_in_a_limited_address_space,
        a_large_threadprivate_global_takes_memory_only_for_other_threads,
    a_task_with_no_room_for_its_copy_says_where,
    a_failed_link_leaves_the_output_alone,
        a_shared_library_is_loaded_with_nothing_else,
        objects_link_with_the_libraries_that_output_names,
        a_missing_libomp_says_what_to_install,
        an_old_libomp_is_named_with_the_version_needed,
    ]);
    let older = [Tool::Program("clang-16"), Tool::Program("clang-19"), support::LIBOMP];
    all.extend(trials![older; older_clangs_find_libomp]);
    let with_gcc = [Tool::Program("gcc"), support::CLANG, support::LIBOMP];
    all.extend(trials![with_gcc; routines_of_another_runtime_stop_the_program]);
    let with_gold = [Tool::Program("ld.gold"), support::CLANG, support::LIBOMP];
    all.extend(trials![with_gold; gold_keeps_the_border_of_a_region]);
    all.extend(trials![AARCH64; build_cross_compiles]);
    all.extend(
        trials![SANITIZER; the_sanitizer_tells_a_race_from_none, the_sanitizer_sees_tasks_race],
    );
    all
}

fn a_missing_clang_says_what_to_install(folder: &Folder) -> Outcome {
    folder.write("pi.omp", PI)?;
    let without_path = support::run(folder.omplower("build pi.omp").env("PATH", folder.path("")))?;
    without_path.exits(1)?.says("cannot find clang 16 or later")?.says("apt install clang-22")?;
    folder.run("build pi.omp --clang absent")?.exits(1)?.says("`absent`")?;
    let named =
        support::run(folder.omplower("run pi.omp").env("OMPLOWER_CLANG", support::OMPLOWER))?;
    named.exits(1)?.says("is not clang 16 or later")?;
    Ok(())
}

fn run_leaves_nothing_behind(folder: &Folder) -> Outcome {
    let name = format!("{ODD_NAME}.omp");
    folder.write(&name, PI)?;
    assert_eq!(succeed(folder.omplower("run -g").arg(&name))?.quietly()?.stdout, PI_LINE);
    assert_eq!(folder.listing()?, [name]);
    Ok(())
}

fn run_passes_on_arguments_and_status(folder: &Folder) -> Outcome {
    folder
        .pipe("func @main(%count: i32) -> i32 { return %count }", "run - -- a -b --c")?
        .exits(4)?;
    let aborts = "func @abort()\nfunc @main() -> i32 {\n call @abort()\n unreachable\n}";
    folder.pipe(aborts, "run -")?.exits(128 + 6)?.says("SIGABRT")?;
    folder.pipe(PI, "run - --target arm64-apple-darwin")?.exits(1)?.says("omplower build")?;
    Ok(())
}

fn a_signal_leaves_nothing_behind(folder: &Folder) -> Outcome {
    let waits = "#include <stdio.h>
#include <unistd.h>
int main() { puts(\"ready\"); fflush(stdout); sleep(30); puts(\"alive\"); }";
    folder.write("wait.c", waits)?;
    let mut command = folder.omplower("run wait.c");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(child.stdout.take().ok_or("no pipe")?).lines();
    assert_eq!(lines.next().transpose()?.as_deref(), Some("ready"));
    succeed(Command::new("sh").args(["-c", "kill -TERM $0", &child.id().to_string()]))?;
    assert_eq!(child.wait()?.signal(), Some(15));
    assert_eq!(lines.count(), 0, "the program outlives the command");
    child.wait_with_output()?;
    assert_eq!(folder.listing()?, ["wait.c"]);
    Ok(())
}

fn merged_modules_are_optimised_as_one(folder: &Folder) -> Outcome {
    folder.write(
        "main.omp",
        "global @steps: i32
         global internal @own = i32 100
         func @step()
         func weak @scale() -> i32 { return 0 }
         func @main() -> i32 {
           omp.canonical %i: i32 = 0 to 7 { call @step() yield }
           %steps = load i32, @steps
           %own = load i32, @own
           %scale = call @scale()
           %scaled = mul %steps, %scale
           %result = add %scaled, %own
           return %result
         }",
    )?;
    folder.write(
        "step.omp",
        "global @steps = i32 0
         global internal @own = i32 2
         func @scale() -> i32 { return 3 }
         func @step() {
           omp.parallel {
             omp.masked {
               %old = load i32, @steps
               %own = load i32, @own
               %new = add %old, %own
               store %new, @steps
               terminator
             }
             terminator
           }
           return
         }",
    )?;
    folder.run("run main.omp step.omp")?.exits(142)?;
    let merged = folder.run("run --merge --remarks main.omp step.omp")?.exits(142)?;
    merged.says("hoisted the fork")?.says("step.omp:5")?;
    let twice = folder.run("run --merge main.omp step.omp step.omp")?.exits(1)?;
    twice.says("`@step` is defined in two modules").map(drop)
}

fn build_links_c_objects_and_libraries(folder: &Folder) -> Outcome {
    folder.write("count.omp", COUNT_THREADS)?;
    folder.write("lib/ten.c", "int ten(void) { return 10; }")?;
    folder.write("two.c", "int two(void) { return 2; }")?;
    folder.write(
        "main.c",
        "#include <stdio.h>
         int count_threads(void), ten(void), two(void);
         int main(void) { printf(\"%d\", count_threads() * ten() * two() + EXTRA); }",
    )?;
    succeed(folder.command("clang-22").args(["-c", "two.c", "lib/ten.c"]))?;
    succeed(folder.command("ar").args(["rcs", "lib/libten.a", "ten.o"]))?;
    folder.run("build main.c count.omp two.o -Llib -lten -X -DEXTRA=7")?.exits(0)?.quietly()?;
    assert_eq!(folder.execute("a.out")?, "67");
    Ok(())
}

fn a_shared_library_is_loaded_with_nothing_else(folder: &Folder) -> Outcome {
    let loader = "#include <dlfcn.h>
#include <stdio.h>
int main(void) {
  void *library = dlopen(\"./libcount.so\", RTLD_NOW);
  if (!library) return puts(dlerror());
  printf(\"%d\", ((int (*)(void))dlsym(library, \"count_threads\"))());
}";
    folder.write("count.omp", COUNT_THREADS)?;
    folder.write("loader.c", loader)?;
    folder.run("build --shared count.omp")?.exits(0)?.quietly()?;
    succeed(folder.command("clang-22").arg("loader.c"))?;
    assert_eq!(folder.execute("a.out")?, "3");
    assert_eq!(folder.listing()?, ["a.out", "count.omp", "libcount.so", "loader.c"]);
    Ok(())
}

fn objects_link_with_the_libraries_that_output_names(folder: &Folder) -> Outcome {
    let main = "int count_threads(void);\nint main(void) { return count_threads(); }";
    folder.write("main.c", main)?;
    let wide = COUNT_THREADS.replace("i32 0", "i128 0").replace("atomic i32", "atomic i128");
    let wide = wide.replace("alloca i32", "alloca i128").replace("%old: i32", "%old: i128");
    let serial = "func @count_threads() -> i32 { return 3 }";
    for (source, expected) in [
        (serial, &[Library::Libm][..]),
        (COUNT_THREADS, &[Library::Libomp, Library::Libm]),
        (&wide, &[Library::Libomp, Library::Libatomic, Library::Libm]),
    ] {
        let module = omplower::parse(source, "count.omp")?;
        let libraries = omplower::compile(module, &Options::default())?.libraries();
        assert_eq!(libraries, expected);
        folder.write("count.omp", source)?;
        folder.run("build -c count.omp main.c")?.exits(0)?.quietly()?;
        folder.run("build -c count.omp main.c -o both.o")?.exits(0)?.quietly()?;
        for objects in [&["main.o", "count.o"][..], &["both.o"]] {
            let libomp = support::LIBOMP.find().ok_or("the test lists its tools")?;
            let mut link = folder.command("clang-22");
            link.args(objects).arg("-L").arg(libomp.with_file_name(""));
            succeed(link.args(libraries.iter().map(|it| format!("-l{}", it.name()))))?;
            support::run(&mut folder.command(folder.path("a.out")))?.exits(3)?;
        }
    }
    folder.run("build -c count.omp other/count.c")?.exits(1)?.says("would make `count.o`")?;
    folder.run("build -c main.o -o again.o")?.exits(1)?.says("nothing to compile")?;
    folder.run("build -c --shared count.omp")?.exits(2)?;
    Ok(())
}

/// LLVM knows OpenMP's routines once a module of clang's is linked in, and folds calls to them.
fn levels_are_right_when_linked_with_clangs_regions(folder: &Folder) -> Outcome {
    folder.write(
        "levels.omp",
        "func @omp_get_level() -> i32
         func @levels(%wide: i1 zeroext, %found: ptr) noinline {
           %before = call @omp_get_level()
           store %before, %found
           omp.parallel if(%wide) {
             %level = call @omp_get_level()
             %second = gep i32, %found, 1
             store %level, %second
             terminator
           }
           %after = call @omp_get_level()
           %third = gep i32, %found, 2
           store %after, %third
           return
         }",
    )?;
    folder.write(
        "main.c",
        "#include <stdbool.h>
         #include <stdio.h>
         void levels(bool, int *);
         int main(int argc, char **argv) {
           int found[3];
           #pragma omp parallel num_threads(2)
           fflush(stdout);
           levels(argc > 1, found);
           printf(\"%d %d %d\", found[0], found[1], found[2]);
         }",
    )?;
    folder.run("levels.omp -o levels.ll")?.exits(0)?;
    let arguments = ["-O2", "-flto", "-fopenmp", "-Wno-override-module", "main.c", "levels.ll"];
    succeed(folder.command("clang-22").args(arguments))?;
    assert_eq!(folder.execute("a.out")?, "0 1 0");
    Ok(())
}

fn gold_keeps_the_border_of_a_region(folder: &Folder) -> Outcome {
    folder.write("exceptions.c", include_str!("../run/unwinding/exceptions.c"))?;
    folder.write(
        "throws.omp",
        "func @throw(ptr, i64)
         func @main() -> i32 {
           omp.parallel { call @throw(null, 1)  terminator }
           return i32 0
         }",
    )?;
    let ran = folder.run("run throws.omp exceptions.c -X -fuse-ld=gold -X -Wl,--gc-sections")?;
    ran.says("an exception has reached the border")?;
    Ok(())
}

fn routines_of_another_runtime_stop_the_program(folder: &Folder) -> Outcome {
    folder.write(
        "asks.omp",
        "func @omp_get_thread_num() -> i32
         func @main() -> i32 {
           omp.parallel { call @omp_get_thread_num()  terminator }
           return i32 0
         }",
    )?;
    folder.run("asks.omp -o asks.ll")?.exits(0)?;
    // Debian's LLVM has a libgomp that is libomp, which would hide the fault.
    let libgomp = succeed(folder.command("gcc").arg("-print-file-name=libgomp.so"))?.stdout;
    let libgomp = std::fs::canonicalize(libgomp.trim())?;
    for (first, status) in [("-lm", 0), (&*libgomp.to_string_lossy(), 1)] {
        succeed(folder.command("clang-22").args(["-w", "asks.ll", first, "-fopenmp"]))?;
        let ran = support::run(
            folder.command(folder.path("a.out")).env("LD_LIBRARY_PATH", libgomp.with_file_name("")),
        )?
        .exits(status)?;
        assert_eq!(ran.stderr.contains("link libomp before"), status == 1);
    }
    Ok(())
}

/// Each `target` waits for the others, so each needs a thread, and a stack, of its own.
fn targets_start_in_a_limited_address_space(folder: &Folder) -> Outcome {
    folder.write(
        "meet.omp",
        "func @meet()
         func @main() -> i32 {
           omp.parallel num_threads(i32 6) {
             omp.target { call @meet()  terminator }
             terminator
           }
           return i32 0
         }",
    )?;
    folder.write(
        "meet.c",
        "#include <unistd.h>
         void meet(void) { static _Atomic int count; for (count++; count < 6;) usleep(100); }",
    )?;
    folder.run("build meet.omp meet.c")?.exits(0)?;
    let limited = "ulimit -s $(ulimit -Hs) && ulimit -v 4300000 && exec ./a.out";
    succeed(folder.command("sh").args(["-c", limited]))?;
    Ok(())
}

fn a_large_threadprivate_global_takes_memory_only_for_other_threads(folder: &Folder) -> Outcome {
    let program = "global internal @large: [125000000 x i64] = zero
        func @main() -> i32 {
          omp.parallel { %own = omp.threadprivate @large  store i64 1, %own volatile  terminator }
          return 0
        }";
    folder.pipe(program, "build -")?.exits(0)?;
    let limited = |threads| format!("ulimit -v 1600000 && OMP_NUM_THREADS={threads} exec ./a.out");
    succeed(folder.command("sh").args(["-c", &limited(1)]))?;
    let said = folder.command("sh").args(["-c", &limited(2)]).output()?;
    assert_eq!(said.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&said.stderr).contains(":3:26: error: out of memory"));
    Ok(())
}

fn a_task_with_no_room_for_its_copy_says_where(folder: &Folder) -> Outcome {
    let program = "global @large: [125000000 x i64] = zero
        func @main() -> i32 {
          omp.task firstprivate([125000000 x i64] @large -> %own) {
            %first = load i64, %own volatile
            terminator
          }
          return 0
        }";
    folder.pipe(program, "build -")?.exits(0)?;
    let said = folder.command("sh").args(["-c", "ulimit -v 1600000 && exec ./a.out"]).output()?;
    assert_eq!(said.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&said.stderr).contains(":3:11: error: out of memory"));
    Ok(())
}

fn a_failed_link_leaves_the_output_alone(folder: &Folder) -> Outcome {
    folder.write("count.omp", COUNT_THREADS)?;
    folder.write("out", "old")?;
    folder.run("build count.omp -o out")?.exits(1)?.says("main")?;
    folder.run("build count.omp absent.o -o out")?.exits(1)?.says("cannot read `absent.o`")?;
    assert_eq!(folder.read("out")?, "old");
    assert_eq!(folder.listing()?, ["count.omp", "out"]);
    Ok(())
}

fn a_missing_libomp_says_what_to_install(folder: &Folder) -> Outcome {
    folder.pipe(PI, "build - --libomp absent.so")?.exits(1)?.says("absent.so")?;
    folder.pipe(PI, "build - --target arm64-apple-darwin")?.exits(1)?.says("OMPLOWER_LIBOMP")?;
    Ok(())
}

fn an_old_libomp_is_named_with_the_version_needed(folder: &Folder) -> Outcome {
    folder.write("libomp.so", "__kmpc_fork_call omp_in_explicit_task")?;
    let limited = "func @f() { omp.target thread_limit(2) { omp.parallel { terminator } terminator } return }";
    let refused = folder.pipe(limited, "build - --libomp libomp.so")?.exits(1)?;
    refused.says("`thread_limit`")?.says("needs libomp 18 or later")?;
    Ok(())
}

fn older_clangs_find_libomp(folder: &Folder) -> Outcome {
    for clang in ["clang-16", "clang-19"] {
        assert_eq!(folder.pipe(PI, &format!("run - --clang {clang}"))?.quietly()?.stdout, PI_LINE);
    }
    Ok(())
}

fn build_cross_compiles(folder: &Folder) -> Outcome {
    folder.write("pi.omp", PI)?;
    succeed(support::target_aarch64(&mut folder.omplower("build pi.omp -o pi")))?.quietly()?;
    assert_eq!(succeed(&mut support::emulate_aarch64(&folder.path("pi")))?.stdout, PI_LINE);
    Ok(())
}

fn the_sanitizer_tells_a_race_from_none(folder: &Folder) -> Outcome {
    folder.pipe(PI, "run - -fsanitize=thread")?.exits(0)?.quietly()?;
    let racy = PI.replace("reduction(add f64 %sum -> %part)", "").replace("%part", "%sum");
    folder.write("racy.omp", racy)?;
    let ran = folder.run("run racy.omp -g -fsanitize=thread")?;
    ran.exits(66)?.says("ThreadSanitizer: data race")?;
    Ok(())
}

/// Many tasks in turn get the same few blocks of libomp's, which is no race.
fn the_sanitizer_sees_tasks_race(folder: &Folder) -> Outcome {
    let program = "func @main() -> i32 {
      %slots = alloca [5000 x i64]
      omp.parallel {
        omp.for %i: i64 = 0 to 5000 schedule(static, 1) {
          omp.task {
            %slot = gep i64, %slots, INDEX
            store %i, %slot
            terminator
          }
          yield
        }
        terminator
      }
      return 0
    }";
    let run = |index| folder.pipe(&program.replace("INDEX", index), "run - -O0 -fsanitize=thread");
    run("%i")?.exits(0)?.quietly()?;
    run("0")?.exits(66)?.says("ThreadSanitizer: data race")?;
    Ok(())
}
