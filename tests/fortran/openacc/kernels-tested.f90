! Loops over allocatable, assumed-shape and pointer arrays are shared when a test at run time finds
! them independent and long enough. A gang is known by the address of its stack.
! only: -O2
program kernels_tested
  use omp_lib
  implicit none
  integer, parameter :: m = 400, n = 300
  real, allocatable, target :: a(:, :), b(:, :)
  real, pointer :: left(:, :), right(:, :)
  integer(8) :: stacks(n)
  integer :: i, j, total
  real :: largest
  allocate(a(m, n), b(m, n))
  b = reshape([(real(mod(i, 16)), i=1, m*n)], [m, n])
  a = 0

  call smooth(a, b, stacks)
  if (any(a(2:, :) /= b(2:, :) + b(:m - 1, :)) .or. gangs(n) /= omp_get_max_threads()) error stop 1
  call smooth(a(m:1:-1, :), b(:, n:1:-1), stacks)
  if (any(a(m - 1:1:-1, n) /= b(2:, 1) + b(:m - 1, 1))) error stop 2
  if (gangs(n) /= omp_get_max_threads()) error stop 3
  call smooth(a(:9, :9), b(:9, :9), stacks)
  if (gangs(9) /= 1) error stop 4

  ! Each column comes from the one before it.
  a = 0
  left => a(:, :n - 1)
  right => a(:, 2:)
  call step(right, left, stacks)
  if (any(a(:, n) /= n - 1) .or. gangs(n - 1) /= 1) error stop 5
  right => b(:, 2:)
  call step(right, left, stacks)
  if (any(b(:, n) /= n - 1) .or. gangs(n - 1) /= omp_get_max_threads()) error stop 6

  call across_rows(a, stacks)
  if (any(a(n, :) /= [(n + j, j=1, n)]) .or. gangs(n) /= omp_get_max_threads()) error stop 7
  call measure(a, largest, total, stacks)
  if (largest /= maxval(a) .or. total /= 5 + count(a > 7)) error stop 9
  if (gangs(n) /= omp_get_max_threads()) error stop 10
  print '(a)', 'ok'
contains
  subroutine smooth(to, from, stacks)
    real :: to(:, :), from(:, :), above
    integer(8) :: stacks(*)
    integer :: i, j
    above = -1
    !$acc kernels
    do j = 1, size(to, 2)
      block
        integer :: here
        stacks(j) = loc(here)
      end block
      do i = 2, size(to, 1)
        above = from(i - 1, j)
        to(i, j) = from(i, j) + above
      end do
    end do
    !$acc end kernels
    if (above /= from(size(to, 1) - 1, size(to, 2))) error stop 8
  end subroutine

  subroutine step(to, from, stacks)
    real, pointer :: to(:, :), from(:, :)
    integer(8) :: stacks(*)
    integer :: i, j
    !$acc kernels
    do j = 1, size(to, 2)
      block
        integer :: here
        stacks(j) = loc(here)
      end block
      do i = 1, size(to, 1)
        to(i, j) = from(i, j) + 1
      end do
    end do
    !$acc end kernels
  end subroutine

  subroutine across_rows(grid, stacks)
    real, allocatable :: grid(:, :)
    integer(8) :: stacks(*)
    integer :: i, j
    !$acc kernels
    do i = 1, n
      block
        integer :: here
        stacks(i) = loc(here)
      end block
      do j = 1, size(grid, 2)
        grid(i, j) = i + j
      end do
    end do
    !$acc end kernels
  end subroutine

  subroutine measure(grid, largest, total, stacks)
    real :: grid(:, :), largest
    integer(8) :: stacks(*)
    integer :: total, i, j
    largest = -1
    total = 5
    !$acc kernels
    do j = 1, size(grid, 2)
      block
        integer :: here
        stacks(j) = loc(here)
      end block
      do i = 1, size(grid, 1)
        largest = max(largest, grid(i, j))
        if (grid(i, j) > 7) total = total + 1
      end do
    end do
    !$acc end kernels
  end subroutine

  integer function gangs(iterations)
    integer :: iterations
    gangs = 1 + count(stacks(2:iterations) /= stacks(:iterations - 1))
  end function
end program
