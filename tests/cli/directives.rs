//! `fc` finds the directives that flang has compiled, whatever form the source takes.

use std::fs;

use libtest_mimic::Trial;

use crate::Folder;
use crate::support::{FORTRAN, Outcome, succeed};

pub fn trials() -> Vec<Trial> {
    trials![FORTRAN;
        directives_are_read_from_fixed_form_and_through_macros,
        directives_are_read_from_preprocessed_text,
        a_piped_source_is_mended_like_a_file,
        files_of_one_name_are_told_apart,
        each_inclusion_has_its_own_macros,
        fixed_form_means_the_same_when_rewritten,
        an_inclusion_may_skip_lines_or_never_run,
        directives_may_all_claim_one_line,
        directives_of_the_other_model_are_comments,
    ]
}

const FIXED_FORM: &str = "#define BLOCKS /A/,
      COMMON /A/ I /B/ J
C$OMP THREADPRIVATE(/A/, /B/)
      J = 2
      N = 0
C$OMP PARALLEL NUM_THREADS(3) REDUCTION(+: N) COPYIN(BLOCKS
C     A comment between the lines.
C$OMP&  /B/)
      N = N + J
C$OMP END PARALLEL
      PRINT '(I0)', N
      END
";

fn directives_are_read_from_fixed_form_and_through_macros(folder: &Folder) -> Outcome {
    folder.write("p.F", FIXED_FORM)?;
    succeed(&mut folder.omplower("fc -fopenmp p.F"))?;
    assert_eq!(folder.execute("a.out")?, "6\n");
    Ok(())
}

/// flang drops `/b/`, and takes `firstprivate` on a `target` only when it is started again.
const SECOND_BLOCK: &str = "integer :: x, y, wrong, k
common /a/ x
common /b/ y
!$omp threadprivate(/a/, /b/)
x = 1; y = 2; wrong = 0; k = 3
!$omp parallel copyin(BLOCKS) reduction(+: wrong) num_threads(5)
if (y /= 2) wrong = wrong + 1
!$omp end parallel
!$omp target firstprivate(k) map(wrong)
wrong = wrong + k
!$omp end target
print '(i0)', wrong
end
";

/// CMake with Ninja compiles in these two steps.
fn directives_are_read_from_preprocessed_text(folder: &Folder) -> Outcome {
    folder.write("p.F90", SECOND_BLOCK)?;
    folder.run("fc -fopenmp -E -DBLOCKS=/a/,/b/ p.F90 -o expanded.f90")?.exits(0)?;
    folder.run("fc -fopenmp expanded.f90")?.exits(0)?;
    assert_eq!(folder.execute("a.out")?, "3\n");
    Ok(())
}

fn a_piped_source_is_mended_like_a_file(folder: &Folder) -> Outcome {
    let source = SECOND_BLOCK.replace("BLOCKS", "/a/, /b/");
    let (first, rest) = source.split_once('\n').ok_or("one line")?;
    folder.write("first.h", first)?;
    for input in ["-", "/dev/stdin"] {
        let args = format!("fc -fopenmp -x f95 -ffree-form {input}");
        folder.pipe(&format!("\u{feff}include 'first.h'\n{rest}"), &args)?.exits(0)?;
        assert_eq!(folder.execute("a.out")?, "3\n");
    }
    let mistake = folder.pipe("implicit none\nx = 1\nend\n", "fc -x f95 -ffree-form -")?;
    mistake.exits(1)?.says("standard input:2:1")?;
    Ok(())
}

fn files_of_one_name_are_told_apart(folder: &Folder) -> Outcome {
    let lines: Vec<&str> = SECOND_BLOCK.split_inclusive('\n').collect();
    fs::create_dir(folder.path("inner"))?;
    std::os::unix::fs::symlink("inner", folder.path("link"))?;
    folder.write("inner/p.F90", lines[5..].concat().replace("BLOCKS", "/a/, /b/"))?;
    for include in ["#include \"inner/p.F90\"", "include 'link/../link/p.F90'"] {
        folder.write("p.F90", format!("{}{include}\n", lines[..5].concat()))?;
        folder.run("fc -fopenmp p.F90")?.exits(0)?;
        assert_eq!(folder.execute("a.out")?, "3\n");
    }
    Ok(())
}

const INCLUDER: &str = "call twice
contains
subroutine twice
integer :: a, b
a = 0; b = 0
#define RESULT a
#include \"task.h\"
#undef RESULT
#define RESULT b
#include \"task.h\"
print '(i0)', a + b
end
end
";

fn each_inclusion_has_its_own_macros(folder: &Folder) -> Outcome {
    folder.write(
        "task.h",
        "!$omp task shared(RESULT)\nRESULT = 1\n!$omp end task\n!$omp taskwait\n",
    )?;
    folder.write("p.F90", INCLUDER)?;
    folder.run("fc -fopenmp p.F90")?.exits(0)?;
    assert_eq!(folder.execute("a.out")?, "2\n");
    let with_entry =
        INCLUDER.replace("contains\n", "end\n").replace("a = 0;", "entry again\na = 0;");
    folder.write("p.F90", with_entry.replace("end\nend\n", "end\n"))?;
    folder.run("fc -fopenmp p.F90")?.exits(0)?;
    assert_eq!(folder.execute("a.out")?, "2\n");
    Ok(())
}

const BROADCAST: &str = "x = 1; y = 1; z = 1
#ifdef COPY_IN
!$omp parallel copyin(/a/, y) reduction(+: wrong) num_threads(5)
if (y /= 1) wrong = wrong + 1
#else
!$omp parallel reduction(+: wrong) num_threads(5)
#endif
!$omp barrier
x = 0; y = 0; z = 0
!$omp single
x = 2; y = 2; z = 2
!$omp end single copyprivate(/a/, ITEM)
if (ITEM /= 2) wrong = wrong + 1
!$omp end parallel
";
const BROADCASTER: &str = "integer :: wrong = 0
save y, z
common /a/ x
!$omp threadprivate(/a/, y, z)
#define ITEM y
#include \"broadcast.h\"
#undef ITEM
#define ITEM z
#define COPY_IN
BETWEEN
#include \"broadcast.h\"
print '(i0)', wrong
end
";

const CONCURRENT_IN_FIXED_FORM: &str = "      INTEGER A(300,2), L O N G
      INTEGER*1 I
      L O N G = 1 000
      I = 3
C$    I = I +
C$   +  2
C$ACC PARALLEL LOOP
C$ACC+ COPY(A)
      DO10CONCURRENT(INTEGER::I=1:300,J=1:2)
        IF (I . EQ . 0) GOTO10
        A(I,J) = I + 1000000000 - 1000000000 + 1000000000 - 1000000000 +IGNORED
     &   LONG
   10 CONTINUE
C$ACC KERNELS
      DO 20 J=1,2
      DO 20 CONCURRENT (M=1:300, M.GT.1)
   20 A(M,J)=A(M,J)+1
C$ACC END KERNELS
      PRINT 30, A(300,2), A(1,1), I
   30 FORMAT(3HA;b,3I5)
      END
";

const BLANKS_AND_HOLLERITHS: &str = "      INTEGER A(4)
      CHARACTER*2H
      DATA A/4*0/
      I ROW = 7
      H = 'ab
     &c'
C$ACC PARALLEL LOOP
      DO CON CURRENT (I ROW=1:4, IROW.GT.1)
      A(I ROW)=I ROW*2
      END DO
      WRITE(6,1 0) SUM(A), IROW
   10 FORMAT(I3,:5HA;B'C,1X 2H(;,I1)
      END
";

fn fixed_form_means_the_same_when_rewritten(folder: &Folder) -> Outcome {
    folder.write("p.f", CONCURRENT_IN_FIXED_FORM)?;
    for (flags, outer) in [("-fopenacc", 3), ("-fopenacc -fopenmp", 5)] {
        folder.run(&format!("fc {flags} p.f"))?.exits(0)?;
        assert_eq!(folder.execute("a.out")?, format!("A;b 1301 1001    {outer}\n"));
    }
    // The form is that of the directive, and a continued string is padded to any length.
    folder.write("free.f90", format!("!dir$ fixed\n{BLANKS_AND_HOLLERITHS}"))?;
    folder.write("fixed.f", BLANKS_AND_HOLLERITHS)?;
    for arguments in ["free.f90", "fixed.f", "-ffixed-line-length-none fixed.f"] {
        folder.run(&format!("fc -fopenacc {arguments}"))?.exits(0)?;
        assert_eq!(folder.execute("a.out")?, " 18A;B'C (;7\n");
    }
    folder.write("a\"b\\c.f", CONCURRENT_IN_FIXED_FORM)?;
    folder.run("fc -fopenacc a\"b\\c.f")?.exits(0)?;
    assert_eq!(folder.execute("a.out")?, "A;b 1301 1001    3\n");
    Ok(())
}

fn an_inclusion_may_skip_lines_or_never_run(folder: &Folder) -> Outcome {
    folder.write("broadcast.h", BROADCAST)?;
    folder.write("p.F90", BROADCASTER)?;
    folder.run("fc -fopenmp -DBETWEEN=continue p.F90")?.exits(0)?;
    assert_eq!(folder.execute("a.out")?, "0\n");
    // First the second inclusion can never run, and then the first.
    let skips_second = BROADCASTER.replace("BETWEEN", "go to 9").replace("print", "9 print");
    let skips_first = BROADCASTER
        .replace("BETWEEN", "9 continue")
        .replace("#define ITEM y", "go to 9\n#define ITEM y");
    for source in [skips_second, skips_first] {
        folder.write("p.F90", source)?;
        folder.run("fc -fopenmp p.F90")?.exits(0)?;
        assert_eq!(folder.execute("a.out")?, "0\n");
    }
    Ok(())
}

/// As what fypp expands from one macro does.
fn directives_may_all_claim_one_line(folder: &Folder) -> Outcome {
    let source = SECOND_BLOCK.replace("BLOCKS", "/a/, /b/");
    let lines = source.lines().map(|line| format!("# 7 \"template.fypp\"\n{line}\n"));
    folder.write("p.F90", lines.collect::<String>())?;
    folder.run("fc -fopenmp p.F90")?.exits(0)?;
    assert_eq!(folder.execute("a.out")?, "3\n");
    Ok(())
}

const TWO_MODELS: &str = "module m
integer :: total = 0
end
subroutine add_up
!$acc routine seq
use m, renamed => total
integer :: x, y
common /a/ x
common /b/ y
!$omp threadprivate(/a/, /b/)
x = 1; y = 2
!$acc parallel loop &
!$omp parallel do default(private) shared(renamed) &
!$acc copyin(x, y)
!$omp copyin(/a/, /b/) num_threads(5)
do i = 1, 10
!$omp atomic
renamed = renamed + y
end do
end
use m
call add_up
print '(i0)', total
end
";

fn directives_of_the_other_model_are_comments(folder: &Folder) -> Outcome {
    folder.write("p.f90", TWO_MODELS)?;
    folder.run("fc -fopenmp p.f90")?.exits(0)?;
    assert_eq!(folder.execute("a.out")?, "20\n");
    Ok(())
}
