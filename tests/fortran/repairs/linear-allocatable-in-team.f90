! An allocatable integer may be linear in a worksharing loop.
! repair: linear-descriptors linear-variables
program main
  implicit none
  integer, allocatable :: at
  integer :: out(300), i
  allocate (at, source=0)
  out = 0
  !$omp parallel do simd linear(at:3)
  do i = 1, 100
    at = at + 3
    out(at) = i
  end do
  if (at /= 300 .or. any(out(3::3) /= [(i, i=1, 100)])) error stop 1
  print '(a)', 'ok'
end program
