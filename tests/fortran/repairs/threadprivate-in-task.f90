! Threadprivate derived types have default values, and a task sees the copy of the thread that runs it.
module m
  type t
    integer :: id = -5
    integer, allocatable :: log(:)
  end type
  type(t) :: ctx
  !$omp threadprivate(ctx)
end module
program threadprivate_in_task
  use m
  use omp_lib
  implicit none
  integer :: i
  real(8) :: t0
  !$omp parallel
  if (ctx%id /= -5 .or. allocated(ctx%log)) error stop 1
  ctx%id = omp_get_thread_num()
  !$omp barrier
  !$omp single
  do i = 1, 40
    !$omp task private(t0)
    t0 = omp_get_wtime()
    do while (omp_get_wtime() - t0 < 1d-3)
    end do
    if (ctx%id /= omp_get_thread_num()) error stop 2
    !$omp end task
  end do
  !$omp end single
  !$omp end parallel
  print '(a)', 'ok'
end program
