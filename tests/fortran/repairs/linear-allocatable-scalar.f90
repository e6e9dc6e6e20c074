! An allocatable integer may be linear in a simd loop.
program linear_allocatable_scalar
  implicit none
  integer, allocatable :: at
  integer :: out(20), i
  allocate (at, source=0)
  out = 0
  !$omp simd linear(at:2)
  do i = 1, 10
    at = at + 2
    out(at) = i
  end do
  if (at /= 20 .or. sum(out) /= 55 .or. out(20) /= 10) error stop 1
  print '(a)', 'ok'
end program
