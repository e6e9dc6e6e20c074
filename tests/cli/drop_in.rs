//! `fc` where makefiles and scripts expect what flang does.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use libtest_mimic::Trial;

use crate::Folder;
use crate::fortran::{SUM, SUM_LINE};
use crate::support::{FORTRAN, Outcome, Tool, succeed};

const WIDE_ATOMIC: &str = "integer(16) :: n
n = 0
!$omp parallel
!$omp atomic
n = n + 2_16**70
!$omp end parallel
print '(i0)', n / 2_16**70
end
";

pub fn trials() -> Vec<Trial> {
    let mut all = trials![FORTRAN;
        verbose_prints_the_jobs_that_run,
        every_spelling_of_libomp_has_wide_atomics,
        a_serial_program_needs_no_libomp,
        response_files_work,
        saved_temporaries_can_be_made_again,
        a_failure_leaves_no_stale_object,
        dependency_files_are_refused_as_in_flang,
        no_signal_leaves_flang_running,
    ];
    let dwarf = [FORTRAN, &[Tool::Program("llvm-dwarfdump-22")]].concat();
    all.extend(trials![dwarf; the_version_of_dwarf_is_obeyed]);
    all.extend(
        trials![[FORTRAN, &[Tool::Program("gcc")]].concat(); gccs_openmp_shares_our_runtime],
    );
    all
}

fn verbose_prints_the_jobs_that_run(folder: &Folder) -> Outcome {
    folder.write("sum.f90", SUM)?;
    let ran = succeed(folder.omplower("fc -v -fopenmp sum.f90 -o").arg("the $um"))?;
    ran.says("flang version 22")?.says("\" -fc1 -triple ")?;
    // The link can be repeated from its line, once the object is one that lasts.
    folder.run("fc -c -fopenmp sum.f90")?.exits(0)?;
    let again = succeed(folder.omplower("fc -v -fopenmp sum.o -o").arg("the $um"))?;
    std::fs::remove_file(folder.path("the $um"))?;
    succeed(folder.command("sh").arg("-c").arg(again.stderr.lines().last().ok_or("no job")?))?;
    assert_eq!(folder.execute("the $um")?, SUM_LINE);
    Ok(())
}

fn every_spelling_of_libomp_has_wide_atomics(folder: &Folder) -> Outcome {
    folder.write("wide.f90", WIDE_ATOMIC)?;
    folder.run("fc -fopenmp=libiomp5 -c wide.f90")?.exits(0)?;
    for flag in ["-fopenmp=libiomp5", "-fopenmp=libomp", "-lomp", ""] {
        folder.run(&format!("fc wide.o {flag}"))?.exits(0)?;
        assert_eq!(folder.execute("a.out")?, "3\n");
    }
    Ok(())
}

fn a_serial_program_needs_no_libomp(folder: &Folder) -> Outcome {
    folder.write("sum.f90", SUM)?;
    for (flag, needs) in [("-fopenmp", true), ("", false)] {
        folder.run(&format!("fc sum.f90 {flag}"))?.exits(0)?;
        let loaded = succeed(folder.command("ldd").arg("a.out"))?.stdout;
        assert_eq!(loaded.contains("libomp"), needs, "{loaded}");
    }
    Ok(())
}

fn gccs_openmp_shares_our_runtime(folder: &Folder) -> Outcome {
    let in_c = "#include <omp.h>
int from_c(void) {
  int sum = 0;
#pragma omp parallel reduction(+:sum)
  sum += omp_get_thread_num();
  return sum;
}";
    let in_fortran = "use omp_lib
interface
  integer(4) function from_c() bind(c)
  end function
end interface
n = 0
!$omp parallel reduction(+:n)
n = n + omp_get_thread_num()
!$omp end parallel
m = from_c()
print '(2i2)', n, m
end";
    folder.write("part.c", in_c)?;
    folder.write("main.f90", in_fortran)?;
    succeed(folder.command("gcc").args(["-fopenmp", "-c", "part.c"]))?;
    let libgomp = succeed(folder.command("gcc").arg("-print-file-name=libgomp.so"))?.stdout;
    folder.run(&format!("fc -fopenmp main.f90 part.o {libgomp}"))?.exits(0)?;
    // Debian's LLVM has a libgomp that is libomp, which would hide the fault.
    let mut program = folder.command(folder.path("a.out"));
    let real = std::fs::canonicalize(libgomp.trim())?;
    assert_eq!(succeed(program.env("LD_LIBRARY_PATH", real.with_file_name("")))?.stdout, " 3 3\n");
    Ok(())
}

fn response_files_work(folder: &Folder) -> Outcome {
    folder.write("a b/é.f90", SUM.replace("omp parallel do", "acc parallel loop"))?;
    folder.write("compile", "-fopenacc -O2 -c\r\n\"a b/é.f90\" -o a\\ b/sum.o")?;
    folder.write("link", "-fopenacc 'a b/sum.o'\n")?;
    folder.run("fc @compile")?.exits(0)?.quietly()?;
    folder.run("fc @link")?.exits(0)?;
    assert_eq!(folder.execute("a.out")?, SUM_LINE);
    Ok(())
}

fn saved_temporaries_can_be_made_again(folder: &Folder) -> Outcome {
    folder.write("sum.F90", SUM)?;
    for _ in 0..2 {
        folder.run("fc -fopenmp -save-temps -fno-integrated-as sum.F90")?.exits(0)?;
        assert_eq!(folder.execute("a.out")?, SUM_LINE);
    }
    assert!(folder.read("sum.s")?.contains("__kmpc_fork_call"));
    folder.write("far/sum.inc", SUM)?;
    folder.write("far/p.f90", "include 'sum.inc'\n")?;
    folder.run("fc -fopenmp -save-temps -fno-integrated-as far/p.f90")?.exits(0)?;
    assert_eq!(folder.execute("a.out")?, SUM_LINE);
    Ok(())
}

fn a_failure_leaves_no_stale_object(folder: &Folder) -> Outcome {
    folder.write("next.f90", SUM)?;
    // One fails in flang's front end, and the other after our middle end.
    let failures = [("implicit none\nx = 1\nend\n", ""), (SUM, "-fsanitize=thread --clang absent")];
    for (source, flags) in failures {
        folder.write("bad.f90", source)?;
        folder.write("bad.o", "stale")?;
        folder.write("next.o", "stale")?;
        folder.run(&format!("fc -c bad.f90 next.f90 {flags}"))?.exits(1)?;
        assert_eq!(folder.listing()?, ["bad.f90", "next.f90"]);
    }
    Ok(())
}

fn dependency_files_are_refused_as_in_flang(folder: &Folder) -> Outcome {
    folder.write("sum.F90", SUM)?;
    for flag in ["-M", "-MD"] {
        let refused = folder.run(&format!("fc -c sum.F90 {flag}"))?.exits(1)?;
        refused.says(&format!("unknown argument: '{flag}'"))?;
    }
    assert_eq!(folder.listing()?, ["sum.F90"]);
    Ok(())
}

fn the_version_of_dwarf_is_obeyed(folder: &Folder) -> Outcome {
    folder.write("sum.f90", SUM)?;
    let flags = [
        ("-g", 4),
        ("-g3", 4),
        ("-gdwarf-3", 3),
        ("-g -gdwarf-4", 4),
        ("-gdwarf-5", 5),
        ("-gdwarf", 5),
    ];
    for (flags, version) in flags {
        folder.run(&format!("fc -fopenmp -c sum.f90 {flags}"))?.exits(0)?.quietly()?;
        let mut dump = folder.command("llvm-dwarfdump-22");
        succeed(dump.arg("sum.o"))?.says(&format!("version = {version:#06x}"))?;
    }
    Ok(())
}

/// flang includes text from a pipe that never ends. It has started once the pipe has taken more
/// than it can hold, and has ended once the pipe breaks.
fn no_signal_leaves_flang_running(folder: &Folder) -> Outcome {
    let comments = "! comment\n".repeat(200_000);
    folder.write("endless.f90", "!$omp barrier\ninclude '/dev/stdin'\n")?;
    for signal in [9, 10, 15] {
        let mut command = folder.omplower("fc -fopenmp endless.f90 -c -o out.o");
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut source = child.stdin.take().ok_or("no pipe")?;
        source.write_all(comments.as_bytes())?;
        let (signal_flag, id) = (format!("-{signal}"), child.id().to_string());
        succeed(Command::new("sh").args(["-c", "kill $0 $1", &signal_flag, &id]))?;
        assert_eq!(child.wait_with_output()?.status.signal(), Some(signal));

        let deadline = Instant::now() + Duration::from_secs(60);
        while source.write_all(b"\n").is_ok() {
            assert!(Instant::now() < deadline, "flang outlives signal {signal}");
            std::thread::sleep(Duration::from_millis(10));
        }
        assert_eq!(folder.listing()?, ["endless.f90"]);
    }
    Ok(())
}
