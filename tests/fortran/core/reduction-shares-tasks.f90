! A thread that has finished its part of a sum helps with the tasks of the others.
module m
  use omp_lib
  implicit none
  integer :: runner(40) = -1
  interface
    integer function usleep(n) bind(c)
      integer, value :: n
    end function
  end interface
contains
  real(8) function by_tasks()
    integer :: i, ignored
    do i = 1, 40
      !$omp task firstprivate(i) private(ignored)
      ignored = usleep(5000)
      runner(i) = omp_get_thread_num()
      !$omp end task
    end do
    !$omp taskwait
    by_tasks = 1
  end function
  subroutine add_up(s)
    real(8) :: s
    integer :: i
    !$omp do reduction(+:s)
    do i = 1, 2
      if (i == 1) s = s + by_tasks()
    end do
  end subroutine
end module
program p
  use m
  real(8) :: s = 0
  !$omp parallel num_threads(2)
  call add_up(s)
  !$omp end parallel
  if (s /= 1) error stop 2
  if (all(runner == runner(1))) error stop 1
  print '(a)', 'ok'
end
