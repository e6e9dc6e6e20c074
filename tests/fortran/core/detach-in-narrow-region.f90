! A region that is smaller than its team of a league may detach a task after any number of barriers.
! env: KMP_TEAMS_THREAD_LIMIT=64
! env: OMP_NUM_THREADS=4
! env: OMP_WAIT_POLICY=active
module m
  use omp_lib
  implicit none
contains
  subroutine meet()
    !$omp barrier
  end subroutine
  subroutine region(threads, barriers)
    integer :: threads, barriers, done, size, k
    integer(omp_event_handle_kind) :: event
    done = 0
    !$omp parallel num_threads(threads) private(k, event)
    do k = 1, barriers
      if (k == 2) then
        call meet()
      else
        !$omp barrier
      end if
    end do
    !$omp task detach(event)
    !$omp atomic
    done = done + 1
    !$omp end task
    call omp_fulfill_event(event)
    !$omp masked
    size = omp_get_num_threads()
    !$omp end masked
    !$omp end parallel
    if (done /= size) error stop 1
  end subroutine
end module
program p
  use m
  integer :: round
  do round = 1, 120
    !$omp teams num_teams(1 + mod(round / 60, 2)) thread_limit(4)
    call region(1 + mod(round, 3), mod(round, 4))
    call region(4, mod(round, 5))
    !$omp end teams
  end do
  print '(a)', 'ok'
end program
