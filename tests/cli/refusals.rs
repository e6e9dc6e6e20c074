//! What `fc` refuses because flang has lost it or cannot compile it, and how it says so.

use libtest_mimic::Trial;

use crate::Folder;
use crate::support::{self, FORTRAN, Outcome};

pub fn trials() -> Vec<Trial> {
    trials![FORTRAN;
        what_flang_has_lost_is_refused,
        a_rewritten_loop_is_refused_in_the_users_terms,
        what_flang_lacks_comes_with_a_rewrite,
        a_crash_of_flang_is_blamed_on_its_directive,
        a_missing_version_of_openmp_is_named,
    ]
}

const TWO_TYPES: &str =
    "!$omp declare reduction(f : integer : omp_out = omp_out + omp_in) initializer(omp_priv = 0)
!$omp declare reduction(f : real : omp_out = omp_out + omp_in) initializer(omp_priv = 0.0)
!$omp parallel reduction(f : x)
x = x + 1
!$omp end parallel
end
";
const TWO_SCOPES: &str = "subroutine a(k)
!$omp declare reduction(f : integer : omp_out = omp_out + omp_in) initializer(omp_priv = 0)
!$omp parallel reduction(f : k)
!$omp end parallel
end
subroutine b(k)
!$omp declare reduction(f : integer : omp_out = omp_out * omp_in) initializer(omp_priv = 1)
!$omp parallel reduction(f : k)
!$omp end parallel
end
";
const COMPUTED_PARTS: &str = "subroutine s(a, k)
integer :: a(9)
!$omp parallel reduction(+: a(next(k))) reduction(max: a(k))
a(k) = max(a(k), 1)
!$omp end parallel
end
";
const PART_IN_TEAM: &str = "subroutine s(a)
integer :: a(9)
!$omp parallel do
do j = 1, 9
!$omp simd reduction(+: a(next(j)))
do i = 1, 9
a(next(j)) = a(next(j)) + i
end do
end do
end
";
const OF_OPERATOR: &str = "type t
integer :: k
end type
!$omp declare reduction(.plus. : t : omp_out = t(omp_out%k + omp_in%k)) initializer(omp_priv = t(0))
end
";
const OF_COMPONENT: &str = "subroutine s
type t
integer :: k
end type
!$omp declare reduction(f : t : omp_out%k = omp_out%k + omp_in%k) initializer(omp_priv = t(0))
end
";
const ACC_IN_LOOP: &str = "integer :: t
!$omp parallel do private(t)
do j = 1, 4
!$acc serial copy(t)
t = j
!$acc end serial
end do
end
";
const HIDDEN_NAME: &str = "module m
integer :: x
end
use m, only: v => x
!$omp parallel
print *, v, x
!$omp end parallel
end
";
const TWO_OLD_NAMES: &str = "module m
integer :: x
end
module n
integer :: x
end
use m, only: v => x
use n, only: w => x
!$omp parallel private(v, w)
!$omp single
v = 1
w = 2
!$omp end single
!$omp end parallel
end
";
const LOST_BOUNDS: &str = "subroutine s(a)
integer :: a(0:)
!$omp single private(a)
a(2:) = 1
!$omp end single
end
";
const LOST_BY_KEYWORD: &str = "subroutine s(a)
integer :: a(0:)
!$omp single private(a)
print *, ubound(dim=1, array=a)
!$omp end single
end
";
const LOST_IN_INPUT: &str = "subroutine s(a, indices)
integer :: a(0:), indices(2)
!$omp single private(a)
read *, a(indices)
!$omp end single
end
";
const LOST_IN_POINTER: &str = "subroutine s(a)
integer, target :: a(0:)
!$omp single private(a)
call take(a)
!$omp end single
contains
subroutine take(p)
integer, pointer, intent(in) :: p(:)
end
end
";
const PART_BY_DEFAULT: &str = "integer :: a(3)
!$omp teams distribute default(private) reduction(+: a(1))
do i = 1, 9
a(1) = a(1) + 1
end do
end
";
const LOST_LAST: &str = "common /c/ k
!$omp parallel do lastprivate(/c/)
do i = 1, 9
k = i
end do
!$omp parallel private(/c/)
k = 0
!$omp end parallel
end
";

fn what_flang_has_lost_is_refused(folder: &Folder) -> Outcome {
    for (source, line, help) in [
        (TWO_TYPES, 2, "a name of its own"),
        (TWO_SCOPES, 7, "a name of its own"),
        (COMPUTED_PARTS, 3, "a variable of its own"),
        (PART_IN_TEAM, 5, "a variable of its own"),
        (OF_OPERATOR, 4, "a name such as `plus`"),
        (OF_COMPONENT, 5, "assign all of it"),
        (HIDDEN_NAME, 6, "other than `x`"),
        (TWO_OLD_NAMES, 12, "other than `x`"),
        (LOST_BOUNDS, 4, "write its bounds out"),
        (LOST_BY_KEYWORD, 4, "write its bounds out"),
        (LOST_IN_INPUT, 4, "write its bounds out"),
        (LOST_IN_POINTER, 4, "write its bounds out"),
        (PART_BY_DEFAULT, 2, "leave out `default`"),
        (LOST_LAST, 2, "one by one"),
        (ACC_IN_LOOP, 4, "a procedure of its own"),
    ] {
        folder.write("p.f90", source)?;
        let mut command = folder.omplower("fc -fopenmp -fopenacc -c p.f90");
        support::run(&mut command)?.exits(1)?.says(&format!("p.f90:{line}:"))?.says(help)?;
    }
    Ok(())
}

fn a_rewritten_loop_is_refused_in_the_users_terms(folder: &Folder) -> Outcome {
    let code = "!$acc kernels\ndo concurrent (j = 1:5, i = 1:j)\nend do\n!$acc end kernels\nend\n";
    folder.write("p.f90", code)?;
    let ran = folder.run("fc -fopenacc -c p.f90")?.exits(1)?;
    ran.says("errors in p.f90")?.says("p.f90:2:")?.says("index variable 'j'").map(drop)
}

fn what_flang_lacks_comes_with_a_rewrite(folder: &Folder) -> Outcome {
    let types = "type t\ninteger :: k\nend type\ntype u\ninteger, allocatable :: k\nend type";
    let declare = |rest| format!("!$omp declare reduction(f : {rest})");
    let part = declare("t : omp_out%k = omp_out%k + omp_in%k) initializer(omp_priv = t(0)");
    let owner = declare("u : omp_out = omp_in) initializer(omp_priv = u(0)");
    let region = |clause| format!("!$omp parallel {clause}\nk = 1\n!$omp end parallel");
    let sections = "!$omp sections lastprivate(/c/)\nx = 1\n!$omp end sections";
    let doacross = "!$omp do ordered(1)\ndo i = 1, 9\n!$omp ordered depend(source)\nend do";
    let block = "block\ninteger :: x\n!$omp task\nx = 1\n!$omp end task\nend block";
    let own_type =
        "block\ntype v\nreal :: x\nend type\ntype(v) :: q\ndata q /v(1)/\ny = q%x\nend block";
    let any = "class(*), allocatable :: x";
    for (declarations, code, help) in [
        (&*part, "", "assign all of it"),
        (&owner, "", "in a `critical`"),
        ("real :: x(2)\nequivalence (x, y)", &region("reduction(+: x)"), "the dummy argument"),
        (any, &region("private(x)"), "declare one in a BLOCK"),
        ("class(t), allocatable :: x", &region("firstprivate(x)"), "`source=`"),
        ("common /c/ x", &format!("{}\n{sections}", region("private(/c/)")), "one by one"),
        ("", "!$omp do lastprivate(conditional: x)\ndo i = 1, 9\nx = i\nend do", "with `max`"),
        ("", "!$omp taskloop simd\ndo i = 1, 9\nend do", "leave out `simd`"),
        (
            "real :: x, y(9)\ninteger :: i",
            "do concurrent (i = 1:9) local_init(x)\ny(i) = x\nend do",
            "a `local` variable",
        ),
        ("logical :: x(2)", "!$acc serial reduction(.or.: x)\n!$acc end serial", "with `ior`"),
        (
            "",
            &format!("!$omp parallel\nk = 1\n{block}\n{block}\n!$omp end parallel"),
            "another name",
        ),
        ("", &format!("!$omp parallel\n{own_type}\n!$omp end parallel"), "where it is declared"),
        ("", doacross, "the diagonals"),
        ("", &region("reduction(f : x)"), "in the procedure that uses it"),
    ] {
        folder.write("p.f90", format!("{types}\n{declarations}\n{code}\nend\n"))?;
        let flags = "-fopenmp -fopenmp-version=52 -fopenacc -fdo-concurrent-to-openmp=host";
        folder.run(&format!("fc {flags} -c p.f90"))?.exits(1)?.says("p.f90")?.says(help)?;
    }
    Ok(())
}

/// flang 22 crashes on a CYCLE that leaves a `loop`. The DO CONCURRENT has the source rewritten.
const CRASHING: &str = "integer :: a(9)
!$acc parallel
do concurrent (k = 1:9); a(k) = 0; end do
outer: do j = 1, 9
!$acc loop
do i = 1, 9
if (i > j) cycle outer
a(i) = 1
end do
end do outer
!$acc end parallel
end
";

fn a_crash_of_flang_is_blamed_on_its_directive(folder: &Folder) -> Outcome {
    folder.write("p.f90", CRASHING)?;
    let ran = folder.run("fc -fopenacc -c p.f90")?.exits(1)?;
    let ran = ran.says("flang crashed")?.says("p.f90:5:")?.says("without this directive")?;
    ran.require(|it| !it.stderr.contains("Stack dump"), "no stack dump").map(drop)
}

fn a_missing_version_of_openmp_is_named(folder: &Folder) -> Outcome {
    folder.write("p.f90", "integer(8) :: i\n!$omp simd\ndo i = 1, 9\nend do\nend\n")?;
    let ran = folder.run("fc -fopenmp -c p.f90")?.exits(1)?;
    ran.says("--> ")?.says("p.f90:2:")?.says("add `-fopenmp-version=52`").map(drop)
}
