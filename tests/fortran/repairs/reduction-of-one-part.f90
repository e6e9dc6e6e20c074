! A reduction covers only the part that it lists. The rest of the array is the original.
! repair: array-parts
program main
  implicit none
  integer, parameter :: n = 500
  integer :: y(0:n), a(0:3, n), at(2), i, j, k
  real(8), allocatable :: sums(:)
  y = 1; a = 1; at = [1, 2]
  allocate (sums(-1:n), source=1d0)

  !$omp parallel do
  do j = 1, n
    !$omp simd reduction(+: y(j), a(:, j), sums(j - 1))
    do i = 1, 8
      y(j) = y(j) + y(0)
      a(:, j) = a(:, j) + i
      sums(j - 1) = sums(j - 1) + sums(-1)
    end do
  end do
  if (any(y(1:) /= 9) .or. any(a /= 37) .or. any(sums(0:n - 1) /= 9)) error stop 1

  y = 1
  do j = 1, 4
    !$omp parallel do simd reduction(max: y(2 * (j - 1) / 2 + at(mod(n, 2) + 1)))
    do i = 1, 10
      y(j) = max(y(j), y(j - 1) + i)
    end do
  end do
  if (any(y(:5) /= [1, 11, 21, 31, 41, 1])) error stop 2

  ! The part stays where it was when the region started.
  y = 1; k = 2
  !$omp parallel firstprivate(k) reduction(+: y(k))
  !$omp single
  y(k) = y(k) + 5
  k = 3
  y(k) = 2 * y(k)
  !$omp end single
  !$omp end parallel
  if (any(y(1:4) /= [1, 6, 2, 1])) error stop 3

  y = 1
  !$omp parallel sections reduction(+: y(2)) reduction(max: y(3))
  !$omp section
  y(2) = y(2) + y(1)
  !$omp section
  y(2) = y(2) + 7
  y(3) = max(y(3), 9)
  !$omp end parallel sections
  if (any(y(1:4) /= [1, 9, 9, 1])) error stop 4

  y = 1
  !$omp parallel
  !$omp single
  !$omp taskloop reduction(+: y(2:3))
  do i = 1, 100
    y(2 + mod(i, 2)) = y(2 + mod(i, 2)) + y(1)
  end do
  !$omp end single
  !$omp end parallel
  if (any(y(1:4) /= [1, 51, 51, 1])) error stop 5

  a = 1
  !$omp parallel do reduction(+: a(0:1, 2))
  do i = 1, 10000
    a(:, 2) = a(:, 2) + [1, 1, 0, 0] * a(0, 1)
  end do
  if (any(a(:, 2) /= [10001, 10001, 1, 1])) error stop 6

  y = 1
  call of_assumed_size(y(1:), 4)
  if (any(y(1:5) /= [26, 176, 76, 26, 1])) error stop 7

  y = 1
  call of_optional(.true., y(1:8:2))
  call of_optional(.false.)
  if (any(y(1:7) /= [1, 1, 101, 1, 1, 1, 1])) error stop 8
  print '(a)', 'ok'
contains
  subroutine of_optional(is_given, b)
    logical :: is_given
    integer, optional :: b(0:)
    integer :: i
    !$omp parallel do reduction(+: b(1:2))
    do i = 1, 100
      if (is_given) b(1) = b(1) + b(0)
    end do
  end subroutine

  subroutine of_assumed_size(b, m)
    integer :: m, b(*), i
    !$omp parallel do reduction(+: b(1:m))
    do i = 1, 100
      b(mod(i, m) + 1) = b(mod(i, m) + 1) + b(m + 1)
    end do
    !$omp parallel do reduction(+: b(2))
    do i = 1, 100
      b(2) = b(2) + 1
    end do
    !$omp parallel do reduction(+: b(2:3))
    do i = 1, 100
      call count(b, 2 + mod(i, 2))
    end do
  end subroutine

  subroutine count(b, k)
    integer :: b(*), k
    b(k) = b(k) + 1
  end subroutine
end program
