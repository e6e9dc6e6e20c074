! Detached tasks in teams of one thread, at any depth, leave every kind of barrier working.
module m
  use omp_lib
  implicit none
contains
  subroutine detach()
    integer(omp_event_handle_kind) :: event
    integer :: x
    x = 0
    !$omp task detach(event) depend(out: x) shared(x)
    x = 1
    !$omp end task
    !$omp task depend(inout: x) shared(x)
    x = x * 10
    !$omp end task
    if (x /= 1) error stop 1
    call omp_fulfill_event(event)
    !$omp barrier
    if (x /= 10) error stop 2
  end subroutine
  subroutine carry_on()
    integer :: threads, i, total
    do threads = 1, 3
      total = 0
      !$omp parallel num_threads(threads)
      !$omp task
      !$omp atomic
      total = total + 1
      !$omp end task
      !$omp end parallel
      !$omp single
      i = total
      !$omp end single copyprivate(i)
      if (i < 1) error stop 3
      !$omp barrier
    end do
  end subroutine
end module
program p
  use m
  integer :: round
  do round = 1, 3
    call detach()
    call carry_on()
    !$omp teams
    !$omp end teams
    !$omp barrier
    !$omp parallel num_threads(1)
    call carry_on()
    call detach()
    call carry_on()
    !$omp parallel if(.false.)
    call detach()
    call carry_on()
    !$omp end parallel
    !$omp barrier
    !$omp end parallel
    !$omp parallel num_threads(2)
    !$omp parallel num_threads(1)
    call detach()
    call carry_on()
    !$omp end parallel
    !$omp barrier
    !$omp end parallel
  end do
  print '(a)', 'ok'
end program
