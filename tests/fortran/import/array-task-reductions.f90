! Tasks find an array's reduction even when their procedure has a descriptor of its own for it.
program p
  implicit none
  integer :: i, fixed(4)
  real(8), allocatable :: heap(:)
  fixed = 100
  allocate(heap(0:2), source=1d0)
  !$omp parallel
  !$omp single
  !$omp taskgroup task_reduction(+: fixed) task_reduction(*: heap)
  do i = 1, 12
    call add(fixed, 4, i)
    !$omp task in_reduction(*: heap)
    heap(2) = heap(2) * 2
    !$omp end task
  end do
  !$omp end taskgroup
  !$omp taskloop reduction(+: fixed) grainsize(2)
  do i = 1, 10
    fixed(1) = fixed(1) + i
  end do
  !$omp end single
  !$omp end parallel
  if (any(fixed /= [179, 115, 118, 121]) .or. any(heap /= [1, 1, 4096])) error stop 1
  print '(a)', 'ok'
contains
  subroutine add(a, n, i)
    integer :: n, a(n)
    integer, value :: i
    !$omp task in_reduction(+: a) firstprivate(i)
    a(mod(i, 4) + 1) = a(mod(i, 4) + 1) + i
    !$omp end task
  end subroutine
end program
