! A sum over the teams has the same bits whichever team is late, wherever its loop stands.
! env: KMP_TEAMS_THREAD_LIMIT=64
module m
  use omp_lib
  implicit none
  interface
    subroutine usleep(time) bind(c)
      integer, value :: time
    end subroutine
  end interface
contains
  real(8) function term(i, late)
    integer :: i, late
    real(8), parameter :: terms(4) = [1d16, 1d0, -1d16, 3d0]
    if (i == late) call usleep(5000)
    term = terms(i)
  end function
  subroutine orphan(s, late)
    real(8) :: s
    integer :: i, late
    !$omp distribute parallel do reduction(+:s)
    do i = 1, 4
      s = s + term(i, late)
    end do
  end subroutine
end module
program p
  use m
  real(8) :: s, t, first(2)
  integer :: late, i
  do late = 1, 4
    s = 0
    t = 0
    !$omp teams num_teams(4) thread_limit(2)
    call orphan(s, late)
    !$omp distribute parallel do reduction(+:t)
    do i = 1, 4
      t = t + term(i, late)
    end do
    !$omp end teams
    if (late == 1) first = [s, t]
    if (any(first /= [s, t]) .or. any(abs(first - 4) > 1)) error stop 1
  end do
  s = 0
  call orphan(s, 0)
  if (abs(s - 4) > 4) error stop 2
  print '(a)', 'ok'
end program
