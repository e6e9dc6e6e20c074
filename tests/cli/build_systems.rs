//! `fc` under CMake, Meson, f2py and fpm.

use std::env;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;

use crate::Folder;
use crate::support::{FORTRAN, Outcome, Tool, succeed};

const FC: &str = env!("CARGO_BIN_EXE_omplower-flang-new");

const CMAKE: Tool = Tool::BuildSystem("cmake");
/// The system's is older, and reads our link line differently.
const SYSTEM_CMAKE: Tool = Tool::Program("cmake");
const F2PY: Tool = Tool::BuildSystem("f2py");
const FPM: Tool = Tool::BuildSystem("fpm");
const MESON: Tool = Tool::BuildSystem("meson");
const NINJA: Tool = Tool::BuildSystem("ninja");
const GCC: Tool = Tool::Program("gcc");

/// flang itself refuses `taskloop reduction`, so a build that falls back on it fails. The atomic
/// needs libatomic, and the `write` flang's runtime.
const OPENMP: &str = "module team
  implicit none
contains
  integer(4) function checksum() bind(c)
    use omp_lib
    integer :: i, numbers, total
    integer(16) :: threads
    character(8) :: digits
    numbers = 0; threads = 0; total = 0
    !$omp parallel reduction(+:numbers)
    numbers = numbers + omp_get_thread_num()
    !$omp atomic
    threads = threads + 1
    !$omp single
    !$omp taskloop reduction(+:total)
    do i = 1, 10
      total = total + i
    end do
    !$omp end single
    !$omp end parallel
    write (digits, '(3i0)') threads, numbers, total
    read (digits, *) checksum
  end function
end module
";
const OPENACC: &str = "module team
  implicit none
contains
  integer(4) function checksum() bind(c)
    integer :: gangs
    gangs = 0
    !$acc parallel num_gangs(5) reduction(+:gangs)
    gangs = gangs + 1
    !$acc end parallel
    checksum = gangs
  end function
end module
";
const FORTRAN_MAIN: &str = "program main\n  use team\n  print '(i0)', checksum()\nend program\n";
const C_MAIN: &str = "#include <stdio.h>
int checksum(void);
int main(void) {
#pragma omp parallel
  fflush(stdout);
  printf(\"%d\\n\", checksum());
}
";
/// What `checksum` gives with 1, 2 and 5 threads: their count, the sum of their numbers, and 55.
const CHECKSUMS: [(&str, &str); 3] = [("1", "1055\n"), ("2", "2155\n"), ("5", "51055\n")];

const CMAKE_LISTS: &str = "cmake_minimum_required(VERSION 3.24)
project(team C Fortran)
find_package(MODEL REQUIRED)
add_library(team team.f90)
target_link_libraries(team PUBLIC MODEL::MODEL_Fortran)
add_executable(from_fortran main.f90)
target_link_libraries(from_fortran team)
add_executable(from_c main.c)
target_link_libraries(from_c team ${FOR_C})
";

pub fn trials() -> Vec<Trial> {
    let with = |tools: &[Tool]| [FORTRAN, tools].concat();
    let cmakes = with(&[CMAKE, SYSTEM_CMAKE, NINJA, Tool::Program("make"), GCC]);
    let mut all = trials![cmakes; cmake_finds_openmp, cmake_finds_openacc];
    all.extend(trials![with(&[MESON, NINJA]); meson_builds]);
    all.extend(trials![with(&[F2PY, MESON, NINJA, GCC]); f2py_builds]);
    all.extend(trials![with(&[FPM, NINJA]); fpm_builds]);
    all
}

/// A command for `tool`, with the build systems and our one-word command on its `PATH`.
fn command(folder: &Folder, tool: Tool, args: &str) -> Outcome<Command> {
    let (program, ninja) = tool.find().zip(NINJA.find()).ok_or("the test lists its tools")?;
    let ours = [ninja.with_file_name(""), Path::new(FC).with_file_name("")];
    let inherited = env::var_os("PATH").unwrap_or_default();
    let mut command = folder.command(&program);
    command.env("PATH", env::join_paths(ours.into_iter().chain(env::split_paths(&inherited)))?);
    command.env("FC", "omplower-flang-new").env("CC", "gcc").args(args.split_whitespace());
    Ok(command)
}

fn prints_checksums(program: &mut Command) -> Outcome {
    for (threads, checksum) in CHECKSUMS {
        assert_eq!(succeed(program.env("OMP_NUM_THREADS", threads))?.stdout, checksum);
    }
    Ok(())
}

fn write_cmake_project(folder: &Folder, model: &str, source: &str) -> Outcome {
    folder.write("mon projet é/CMakeLists.txt", CMAKE_LISTS.replace("MODEL", model))?;
    folder.write("mon projet é/team.f90", source)?;
    folder.write("mon projet é/main.f90", FORTRAN_MAIN)?;
    folder.write("mon projet é/main.c", C_MAIN)
}

/// Gives a command for each of the project's programs.
fn build_with(cmake: Tool, options: &str, folder: &Folder) -> Outcome<[Command; 2]> {
    let build = tempfile::tempdir_in(folder.path(""))?.keep();
    succeed(command(folder, cmake, options)?.args(["-S", "mon projet é", "-B"]).arg(&build))?;
    succeed(command(folder, cmake, "--build")?.arg(&build))?;
    Ok(["from_fortran", "from_c"].map(|name| folder.command(build.join(name))))
}

fn cmake_finds_openmp(folder: &Folder) -> Outcome {
    write_cmake_project(folder, "OpenMP", OPENMP)?;
    // GCC's libgomp follows our library, and must not get its calls.
    let options = "-GNinja -DCMAKE_BUILD_TYPE=Release -DFOR_C=OpenMP::OpenMP_C";
    for cmake in [CMAKE, SYSTEM_CMAKE] {
        build_with(cmake, options, folder)?.iter_mut().try_for_each(prints_checksums)?;
    }
    Ok(())
}

fn cmake_finds_openacc(folder: &Folder) -> Outcome {
    write_cmake_project(folder, "OpenACC", OPENACC)?;
    // CMake tries no flag for a compiler that it does not know to have OpenACC.
    let options = "-DCMAKE_BUILD_TYPE=Debug -DOpenACC_Fortran_FLAGS=-fopenacc";
    for cmake in [CMAKE, SYSTEM_CMAKE] {
        for mut program in build_with(cmake, options, folder)? {
            for gangs in ["1", "2", "5"] {
                assert_eq!(succeed(program.env("ACC_NUM_CORES", gangs))?.stdout.trim(), gangs);
            }
        }
    }
    Ok(())
}

fn meson_builds(folder: &Folder) -> Outcome {
    let description = "project('team', 'fortran')
executable('main', 'main.f90', 'team.f90', dependencies: dependency('openmp'))";
    folder.write("meson.build", description)?;
    folder.write("team.f90", OPENMP)?;
    folder.write("main.f90", FORTRAN_MAIN)?;
    succeed(&mut command(folder, MESON, "setup build")?)?.says("llvm-flang 22.")?;
    succeed(&mut command(folder, NINJA, "-C build")?)?;
    prints_checksums(&mut folder.command(folder.path("build/main")))
}

fn f2py_builds(folder: &Folder) -> Outcome {
    folder.write("team.f90", OPENMP.replace(" bind(c)", ""))?;
    // Meson links the extension with the C compiler, and names no library of flang's.
    let args = "-c team.f90 -m wrapped --backend meson --f90flags=-fopenmp \
        -lflang_rt.runtime -lomp -latomic";
    succeed(&mut command(folder, F2PY, args)?)?;
    let mut python = command(folder, Tool::BuildSystem("python"), "-c")?;
    prints_checksums(python.arg("import wrapped; print(wrapped.team.checksum())"))
}

fn fpm_builds(folder: &Folder) -> Outcome {
    folder.write("fpm.toml", "name = 'team'\n[dependencies]\nopenmp = '*'\n")?;
    folder.write("src/team.f90", OPENMP)?;
    folder.write("app/main.f90", FORTRAN_MAIN)?;
    succeed(&mut command(
        folder,
        FPM,
        "install --compiler omplower-flang-new --prefix installed",
    )?)?;
    prints_checksums(&mut folder.command(folder.path("installed/bin/team")))
}
