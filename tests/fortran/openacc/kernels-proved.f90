! Plain DO loops in kernels are shared among gangs when they are proved independent.
! A gang is known by the address of its stack, since asking for its number would defeat the proof.
! only: -O2
program kernels_proved
  use omp_lib
  implicit none
  integer, parameter :: n = 700, m = 300
  real :: a(m, n), b(m, n)
  integer(8) :: stacks(n)
  integer :: i, j
  b = reshape([(real(mod(i, 16)), i=1, m*n)], [m, n])
  !$acc kernels
  do j = 1, n
    block
      integer :: here
      stacks(j) = loc(here)
    end block
    do i = 1, m
      a(i, j) = 2*b(i, j)
    end do
  end do
  !$acc end kernels
  if (any(a /= 2*b) .or. i /= m + 1 .or. j /= n + 1) error stop 1
  call all_took_part(2)
  call smooth(m, n, a, b, stacks)
  if (any(a(2:, :) /= b(2:, :) + b(:m - 1, :))) error stop 3
  call all_took_part(4)
  print '(a)', 'ok'
contains
  subroutine smooth(m, n, to, from, stacks)
    integer :: m, n, i, j
    real :: to(m, n), from(m, n)
    integer(8) :: stacks(n)
    !$acc kernels
    do j = 1, n
      block
        integer :: here
        stacks(j) = loc(here)
      end block
      do i = 2, m
        to(i, j) = from(i, j) + from(i - 1, j)
      end do
    end do
    !$acc end kernels
  end subroutine
  subroutine all_took_part(code)
    integer :: code
    if (count(stacks(2:) /= stacks(:n - 1)) /= omp_get_max_threads() - 1) error stop code
  end subroutine
end program
