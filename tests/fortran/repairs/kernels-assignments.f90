! Array assignments in kernels keep their meaning, though their loops may be shared.
! repair: array-assignments kernels-loops shared-data
program main
  implicit none
  integer, parameter :: n = 200000
  real, allocatable :: a(:), b(:), grown(:), grid(:, :)
  integer :: step
  allocate (a(n), b(n), grid(100, 2000))
  !$acc kernels
  b = 1
  a = b
  do step = 1, 3
    a = a + 2*b
    grid = step
  end do
  a(2:) = a(:n - 1) + b(2:)
  grown = a*sum(b(:2))
  if (a(1) > 0) b(:) = a - 7
  !$acc end kernels
  if (a(1) /= 7 .or. any(a(2:) /= 8) .or. any(grown /= 2*a) .or. any(grid /= 3)) error stop 1
  call scale(b(::2), a(2::2))
  if (b(1) /= 0 .or. any(b(3::2) /= 8) .or. any(b(2::2) /= 1)) error stop 2
  print '(a)', 'ok'
contains
  subroutine scale(x, y)
    real :: x(:), y(:)
    !$acc kernels copy(x) copyin(y)
    x = x*y
    !$acc end kernels
  end subroutine
end program
