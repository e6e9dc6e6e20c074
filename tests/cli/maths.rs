//! Mathematics in vector loops, with and without glibc's libmvec.

use std::fs;

use libtest_mimic::Trial;
use omplower::{Library, Options};

use crate::Folder;
use crate::support::{self, AARCH64, FORTRAN, NATIVE, Outcome, succeed};

/// Compares each function in a `simd` loop with the same in a serial one. `ULPS` is the tolerance.
const FUNCTIONS: &str = "subroutine in_lanes(n, x, y)
  real(KIND) :: x(n), y(n, 20), v
  !$omp parallel do simd private(v)
  do i = 1, n
    v = x(i)
    BODY
  end do
end
program p
  integer, parameter :: n = 203
  real(KIND) :: x(n), y(n, 20), found(n, 20)
  real(KIND), volatile :: v
  x = [(0.9 * i / n, i = 1, n)]
  call in_lanes(n, x, found)
  do i = 1, n
    v = x(i)
    BODY
  end do
  if (.not. all(abs(found - y) <= ULPS * spacing(y))) error stop 1
  print '(a)', 'ok'
end
";

/// Fortran's spellings, and C's names.
const CALLS: [(&str, &str); 20] = [
    ("sin(v)", "sin"),
    ("cos(v)", "cos"),
    ("exp(v)", "exp"),
    ("log(v)", "log"),
    ("v ** (v + 1)", "pow"),
    ("tan(v)", "tan"),
    ("asin(v)", "asin"),
    ("acos(v)", "acos"),
    ("atan(v)", "atan"),
    ("atan2(v, 1 - v)", "atan2"),
    ("sinh(v)", "sinh"),
    ("cosh(v)", "cosh"),
    ("tanh(v)", "tanh"),
    ("asinh(v)", "asinh"),
    ("acosh(v + 1)", "acosh"),
    ("atanh(v)", "atanh"),
    ("log10(v)", "log10"),
    ("hypot(v, 1 - v)", "hypot"),
    ("erf(v)", "erf"),
    ("erfc(v)", "erfc"),
];

/// Gives 0 if the sum of `erf(x) + exp(x)`, for `x` in 0, 0.01 .. 0.99, is right.
const SUM: &str = "func @erf(f64) -> f64
func @main() -> i32 {
  %total = alloca f64
  store f64 0.0, %total
  omp.simd %i: i32 = 0 to 100 reduction(add f64 %total -> %sum) {
    %whole = sitofp %i to f64
    %x = fmul %whole, 0.01
    %a = call FLAGS @erf(%x)
    %b = exp FLAGS %x
    %both = fadd %a, %b
    %old = load f64, %sum
    %new = fadd %old, %both
    store %new, %sum
    yield
  }
  %found = load f64, %total
  %error = fsub %found, 219.15502484821735
  %square = fmul %error, %error
  %is_right = fcmp olt %square, 1.0e-20
  %status = select %is_right, i32 0, 1
  return %status
}
";

pub fn trials() -> Vec<Trial> {
    let mut all = trials![[]; the_library_counts_on_what_it_is_told];
    if cfg!(all(target_arch = "x86_64", target_os = "linux")) {
        all.extend(trials![NATIVE; build_and_run_link_libmvec]);
        all.extend(trials![FORTRAN;
            fortran_calls_libmvec_if_allowed,
            fortran_is_exact_otherwise,
            an_older_libmvec_is_not_asked_for_more,
            llvm_calls_only_what_the_registers_allow,
        ]);
    }
    all.extend(trials![AARCH64; aarch64_links_whatever_its_glibc]);
    all
}

fn sum(flags: &str) -> String {
    SUM.replace("FLAGS", flags)
}

fn fortran(kind: u32, ulps: u32) -> String {
    let lines =
        CALLS.iter().zip(1..).map(|((call, _), column)| format!("y(i, {column}) = {call}\n"));
    let text = FUNCTIONS.replace("BODY", &lines.collect::<String>());
    text.replace("KIND", &kind.to_string()).replace("ULPS", &ulps.to_string())
}

/// The functions of libmvec that assembly or an executable names, in order.
fn vector_functions(code: impl AsRef<[u8]>) -> Vec<String> {
    let text = String::from_utf8_lossy(code.as_ref());
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    let names = words.filter_map(|word| Some(word.strip_prefix("_ZGV")?.split_once('_')?.1));
    let mut names: Vec<String> = names.map(str::to_owned).collect();
    names.sort();
    names.dedup();
    names
}

fn the_library_counts_on_what_it_is_told(_: &Folder) -> Outcome {
    let (x86_64, aarch64) = ("x86_64-linux-gnu", "aarch64-linux-gnu");
    for (triple, flags, vector_maths, known, expected) in [
        (x86_64, "", false, Some(&["erf", "exp"][..]), &[][..]),
        (x86_64, "", true, None, &["erf", "exp"]),
        (x86_64, "", true, Some(&["exp"]), &["exp"]),
        (x86_64, "afn", false, None, &["exp"]),
        (x86_64, "afn", false, Some(&["erf", "exp"]), &["erf", "exp"]),
        (aarch64, "afn", false, None, &[]),
        (aarch64, "", true, None, &["erf", "exp"]),
        ("x86_64-linux-musl", "afn", true, None, &[]),
        ("aarch64-apple-darwin", "afn", true, None, &[]),
    ] {
        let options = Options {
            target: Some(triple.parse()?),
            vector_maths,
            libmvec_functions: known.map(|names| names.iter().map(|&it| it.to_owned()).collect()),
            ..Options::default()
        };
        let output = omplower::compile(omplower::parse(&sum(flags), "sum.omp")?, &options)?;
        assert_eq!(vector_functions(&output.text), expected, "{options:?}");
        assert_eq!(output.libraries().contains(&Library::Libmvec), !expected.is_empty());
    }
    Ok(())
}

fn build_and_run_link_libmvec(folder: &Folder) -> Outcome {
    folder.write("exact.omp", sum(""))?;
    folder.write("approximate.omp", sum("afn"))?;
    for (args, expected) in [
        ("exact.omp", &[][..]),
        ("exact.omp --vector-maths", &["erf", "exp"]),
        ("approximate.omp --cpu native", &["erf", "exp"]),
    ] {
        folder.run(&format!("build {args}"))?.exits(0)?.quietly()?;
        assert_eq!(vector_functions(fs::read(folder.path("a.out"))?), expected);
        folder.execute("a.out")?;
    }
    folder.run("run exact.omp --vector-maths --no-cpu-versions")?.exits(0)?;
    Ok(())
}

fn fortran_calls_libmvec_if_allowed(folder: &Folder) -> Outcome {
    for (kind, flags) in [
        (8, "-fopenmp -fveclib=libmvec"),
        (4, "-fopenmp -fveclib=libmvec -march=native"),
        (8, "-fopenmp -ffast-math -march=native"),
        (4, "-fopenmp-simd -ffast-math -static"),
    ] {
        folder.write("p.f90", fortran(kind, 6))?;
        folder.run(&format!("fc -O2 {flags} p.f90"))?.exits(0)?;
        let called = vector_functions(fs::read(folder.path("a.out"))?);
        let suffix = if kind == 4 { "f" } else { "" };
        for (_, name) in CALLS {
            assert!(
                called.contains(&format!("{name}{suffix}")),
                "{flags}: no {name} in {called:?}"
            );
        }
        assert_eq!(folder.execute("a.out")?, "ok\n");
    }
    Ok(())
}

fn fortran_is_exact_otherwise(folder: &Folder) -> Outcome {
    folder.write("p.f90", fortran(8, 0))?;
    folder.run("fc -O2 -fopenmp p.f90")?.exits(0)?;
    assert_eq!(vector_functions(fs::read(folder.path("a.out"))?), [""; 0]);
    assert_eq!(folder.execute("a.out")?, "ok\n");
    let declined =
        folder.run("fc -O2 -fopenmp -ffast-math -fveclib=NoLibrary -S -o - p.f90")?.exits(0)?;
    assert_eq!(vector_functions(declined.stdout), [""; 0]);
    Ok(())
}

fn an_older_libmvec_is_not_asked_for_more(folder: &Folder) -> Outcome {
    folder.write("old/usr/lib/libmvec.so.1", "\0_ZGVbN2v_exp\0_ZGVbN2vv_pow\0")?;
    let body = "y(i, 1) = exp(v) + v ** (v + 1) + erf(v)";
    let source = FUNCTIONS.replace("BODY", body).replace("KIND", "8").replace("ULPS", "0");
    folder.write("p.f90", source)?;
    let ran = folder.run("fc -O2 -fopenmp -ffast-math --sysroot=old -S -o - p.f90")?.exits(0)?;
    assert_eq!(vector_functions(ran.stdout), ["exp", "pow"]);
    Ok(())
}

/// Beside integers, LLVM takes four `double`s at a time, though it has registers for two.
fn llvm_calls_only_what_the_registers_allow(folder: &Folder) -> Outcome {
    let source = "real(8), allocatable :: x(:), y(:)
      n = 1000 + command_argument_count()
      x = [(1d-3 * i, i = 1, n)]
      y = [(exp(1d-3 * i), i = 1, n)]
      if (.not. all(abs(y - exp(x)) < 1d-9)) error stop 1
      if (.not. abs(sum(y) - 1719.14111256d0) < 1d-6) error stop 2
      end";
    folder.write("p.f90", source)?;
    folder.run("fc -O3 -fveclib=libmvec p.f90")?.exits(0)?;
    folder.execute("a.out")?;
    folder.run("fc -O3 -fveclib=libmvec -march=haswell -S -o - p.f90")?.says("_ZGVdN4v_exp")?;
    Ok(())
}

fn aarch64_links_whatever_its_glibc(folder: &Folder) -> Outcome {
    folder.write("sum.omp", sum("afn"))?;
    succeed(support::target_aarch64(&mut folder.omplower("build sum.omp --vector-maths")))?;
    succeed(&mut support::emulate_aarch64(&folder.path("a.out")))?;
    Ok(())
}
