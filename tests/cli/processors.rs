//! Naming a processor.

use libtest_mimic::Trial;

use crate::Folder;
use crate::support::{self, AARCH64, NATIVE, Outcome, succeed};

const X86_64: &str = "x86_64-unknown-linux-gnu";

/// Counts the halvings that bring each of 0..1000 to zero, and gives 0 if their sum is right.
const HALVINGS: &str = "func @main() -> i32 {
  %total = alloca i32
  store i32 0, %total
  omp.parallel {
    omp.for %i: i32 = 0 to 1000 reduction(add i32 %total -> %sum) omp.simd {
      jump ^test(%i, 0)
    ^test(%x: i32, %count: i32):
      %half = lshr %x, 1
      %more = add %count, 1
      %is_left = icmp ne %x, 0
      branch %is_left, ^test(%half, %more), ^done
    ^done:
      %old = load i32, %sum
      %new = add %old, %count
      store %new, %sum
      yield
    }
    terminator
  }
  %found = load i32, %total
  %is_wrong = icmp ne %found, 8977
  %status = select %is_wrong, i32 1, 0
  return %status
}
";

pub fn trials() -> Vec<Trial> {
    let mut all = trials![[];
        a_named_processor_has_no_versions,
        the_option_comes_before_the_file,
        an_unknown_processor_is_an_error,
    ];
    if cfg!(target_arch = "x86_64") {
        all.extend(trials![NATIVE; c_is_compiled_for_the_same_processor]);
    }
    all.extend(trials![NATIVE; programs_run_on_the_native_processor]);
    all.extend(trials![AARCH64; aarch64_has_processors_too]);
    all
}

fn a_named_processor_has_no_versions(folder: &Folder) -> Outcome {
    folder.write("a.omp", HALVINGS)?;
    let portable = folder.run(&format!("a.omp --target {X86_64}"))?.exits(0)?.stdout;
    assert!(portable.contains(".avx512(") && !portable.contains("target-cpu"));
    for cpu in ["x86-64", "haswell", "znver4"] {
        let named = folder.run(&format!("a.omp --target {X86_64} --cpu {cpu}"))?.exits(0)?.stdout;
        assert!(named.contains(" x i32>") && !named.contains(".avx512("), "{named}");
        for definition in named.lines().filter(|line| line.starts_with("define")) {
            let group =
                definition.split(' ').find(|word| word.starts_with('#')).ok_or("no group")?;
            let start = format!("attributes {group} ");
            let attributes = named.lines().find(|line| line.starts_with(&start));
            assert!(attributes.is_some_and(|it| it.contains(&format!(r#""target-cpu"="{cpu}""#))));
        }
    }
    Ok(())
}

fn the_option_comes_before_the_file(folder: &Folder) -> Outcome {
    let header = format!("target \"{X86_64}\" cpu \"haswell\"\n");
    let ask = "-> i64 SETTING {\n  %bytes = vectorbytes\n  return %bytes\n}\n";
    let function =
        |name: &str, setting: &str| format!("func @{name}() {}", ask.replace("SETTING", setting));
    let plain = function("plain", "");
    let baseline = function("baseline", r#""target-cpu" = "x86-64""#);
    let own = function("own", r#""target-cpu" = "nehalem""#);
    folder.write("a.omp", [header.clone(), plain, baseline, own].concat())?;
    folder.run("a.omp --emit ir")?.exits(0)?.says(&header)?;
    for (args, bytes) in [("", 32), ("--target x86_64-linux-gnu", 32), ("--cpu x86-64-v4", 64)] {
        let assembly = folder.run(&format!("a.omp {args}"))?.exits(0)?.stdout;
        let answers = assembly.lines().filter_map(|line| line.trim().strip_prefix("ret i64 "));
        assert_eq!(answers.map(str::parse).collect::<Result<Vec<u32>, _>>()?, [bytes, bytes, 16]);
        assert!(assembly.contains(r#""target-cpu"="nehalem""#));
    }
    Ok(())
}

fn an_unknown_processor_is_an_error(folder: &Folder) -> Outcome {
    folder.write("a.omp", HALVINGS)?;
    for command in ["", "build", "run"] {
        for cpu in ["zen4", "x86_64", "apple-m1"] {
            let ran = folder.run(&format!("{command} a.omp --target {X86_64} --cpu {cpu}"))?;
            ran.exits(1)?.says(&format!("unknown x86-64 processor `{cpu}`"))?.says("x86-64-v3")?;
        }
    }
    let other = if cfg!(target_arch = "x86_64") { "aarch64-linux-gnu" } else { X86_64 };
    folder.run(&format!("a.omp --target {other} --cpu native"))?.exits(1)?.says("this machine")?;
    folder.write("b.omp", "target \"aarch64-linux-gnu\" cpu \"haswell\"\n")?;
    folder.run("check b.omp")?.exits(1)?.says("unknown AArch64 processor")?.says("b.omp:1:32")?;
    Ok(())
}

fn programs_run_on_the_native_processor(folder: &Folder) -> Outcome {
    folder.write("a.omp", HALVINGS)?;
    folder.run("run a.omp --cpu native --remarks")?.exits(0)?.says("vectorised this loop")?;
    Ok(())
}

/// With AVX the vector travels in a register, and without it in memory.
fn c_is_compiled_for_the_same_processor(folder: &Folder) -> Outcome {
    let twice = "func @twice(%x: <4 x f64>) -> <4 x f64> {\n  %y = fadd %x, %x\n  return %y\n}\n";
    folder.write("twice.omp", twice)?;
    let main = "typedef double four __attribute__((vector_size(32)));
      four twice(four);
      int main(void) {
        four y = twice((four){1, 2, 3, 4});
        return y[0] == 2 && y[3] == 8 ? 0 : 1;
      }";
    folder.write("main.c", main)?;
    for flags in ["--cpu native", "--cpu x86-64", "-X -march=native"] {
        folder.run(&format!("run twice.omp main.c {flags}"))?.exits(0)?;
    }
    folder.write("avx2.c", "#ifndef __AVX2__\n#error no AVX2\n#endif\nint x;\n")?;
    folder.run("build -c twice.omp avx2.c --cpu haswell")?.exits(0)?.quietly()?;
    folder.run("build -c avx2.c")?.exits(1)?.says("no AVX2")?;
    Ok(())
}

fn aarch64_has_processors_too(folder: &Folder) -> Outcome {
    folder.write("a.omp", HALVINGS)?;
    succeed(support::target_aarch64(&mut folder.omplower("build a.omp --cpu neoverse-n1")))?
        .quietly()?;
    succeed(support::emulate_aarch64(&folder.path("a.out")).env("OMP_NUM_THREADS", "2"))?;
    Ok(())
}
