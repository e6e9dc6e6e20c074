! A gang routine's loop is shared among the gangs that call it, and runs whole for any other caller.
module routine_callers_m
  use omp_lib
  implicit none
  integer, parameter :: n = 20011
contains
  subroutine visit(hits, who, visits)
    !$acc routine gang
    integer :: hits(n), who(n), visits, i
    !$acc loop
    do i = 1, n
      hits(i) = hits(i) + 1
      who(i) = omp_get_thread_num()
      call bump(visits)
    end do
  end subroutine
  subroutine visit_twice(hits, who, visits)
    !$acc routine gang
    integer :: hits(n), who(n), visits
    call visit(hits, who, visits)
    call visit(hits, who, visits)
  end subroutine
  subroutine bump(counter)
    !$acc routine seq
    integer :: counter
    !$acc atomic update
    counter = counter + 1
  end subroutine
end module
program routine_callers
  use routine_callers_m
  implicit none
  integer :: hits(n), who(n), visits, wrong
  hits = 0; visits = 0; wrong = 0
  !$acc parallel copy(visits)
  call visit_twice(hits, who, visits)
  !$acc end parallel
  if (any(hits /= 2) .or. visits /= 2*n .or. maxval(who) /= omp_get_max_threads() - 1) error stop 1
  call visit(hits, who, visits)
  !$acc serial copy(visits)
  call visit(hits, who, visits)
  !$acc end serial
  if (any(hits /= 4) .or. visits /= 4*n) error stop 2
  !$omp parallel firstprivate(hits) private(who) reduction(+:wrong)
  call visit(hits, who, visits)
  if (any(hits /= 5)) wrong = 1
  !$omp end parallel
  if (wrong /= 0 .or. visits /= (4 + omp_get_max_threads())*n) error stop 3
  print '(a)', 'ok'
end program
