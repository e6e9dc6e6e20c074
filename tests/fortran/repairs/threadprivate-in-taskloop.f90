! Tasks and taskloops see the threadprivate arrays and common blocks of the thread that runs them.
! repair: threadprivate-in-tasks
program main
  use omp_lib
  implicit none
  integer :: pad, id, i
  integer, allocatable, save :: ids(:)
  common /own/ pad, id
  !$omp threadprivate(/own/, ids)
  !$omp parallel
  id = omp_get_thread_num(); ids = [id, id]
  !$omp barrier
  !$omp single
  !$omp taskloop grainsize(1)
  do i = 1, 20
    call linger()
    if (id /= omp_get_thread_num() .or. ids(2) /= id) error stop 1
    !$omp task
    call linger()
    if (id /= omp_get_thread_num()) error stop 2
    !$omp end task
  end do
  !$omp end single
  !$omp end parallel
  print '(a)', 'ok'
contains
  subroutine linger()
    real(8) :: start
    start = omp_get_wtime()
    do while (omp_get_wtime() - start < 5d-4)
    end do
  end subroutine
end program
