! Loops that look fit for lanes, and would go wrong in them.
module near_misses
  implicit none
  integer, parameter :: n = 203
contains
  pure real(8) function settled(start) result(x)
    real(8), intent(in) :: start
    x = start
    do while (x > 1)
      x = x * 0.9d0 - 1d-3 / (x + 1)
    end do
  end function

  ! The histogram is each thread's own, though the loop does not say so.
  subroutine count_in_outer_copy(a)
    real(8), intent(in) :: a(n)
    integer :: j, k, fixed(4)
    integer, allocatable :: sized(:)
    fixed = 0
    !$omp parallel reduction(+:fixed)
    !$omp do order(concurrent) private(k)
    do j = 1, n
      k = 1 + modulo(int(settled(a(j)) * 1000), 4)
      fixed(k) = fixed(k) + 1
    end do
    !$omp end parallel
    if (sum(fixed) /= n) stop 1
    sized = [0, 0, 0, 0]
    !$omp parallel reduction(+:sized)
    !$omp do order(concurrent) private(k)
    do j = 1, n
      k = 1 + modulo(int(settled(a(j)) * 1000), 4)
      sized(k) = sized(k) + 1
    end do
    !$omp end parallel
    if (sum(sized) /= n) stop 2
  end subroutine

  subroutine result_through_one_variable(a)
    real(8), intent(in) :: a(n)
    real(8) :: r(n), y
    integer :: j
    external :: twice
    !$omp parallel private(y)
    !$omp do simd
    do j = 1, n
      call twice(a(j), y)
      r(j) = settled(y)
    end do
    !$omp end parallel
    if (any(abs(r - [(settled(2 * a(j)), j = 1, n)]) > 1d-12)) stop 3
  end subroutine

  recursive subroutine descend(depth, a)
    integer, intent(in) :: depth
    real(8), intent(inout) :: a(32)
    real(8) :: w(14), x
    integer :: j, k
    if (depth == 0) return
    !$omp simd private(x, w)
    do j = 1, 32
      x = a(j)
      do k = 1, 14
        x = x * 0.9d0 + 1 / (x + k)
        w(k) = x
      end do
      a(j) = 3 + settled(w(1 + mod(int(x), 14)))
    end do
    call descend(depth - 1, a)
    a(1) = a(1) + 1
  end subroutine

  subroutine square_until_large(r, a, m)
    integer :: m, j
    real(8) :: r(m), a(m), x
    !$omp parallel do private(x) num_threads(1)
    do j = 1, m
      x = a(j)
      do while (x < 1d200)
        x = x * x + 1 / (x + 1)
      end do
      r(j) = x
    end do
  end subroutine
end module

program main
  use near_misses
  implicit none
  real(8) :: a(n), r(n)
  integer :: j
  external :: halt_on_overflow
  a = [(3 + mod(j * 37, 101) * 1.5d0, j = 1, n)]
  call count_in_outer_copy(a)
  call result_through_one_variable(a)
  call descend(10000, a)
  if (abs(a(1) - a(2) - 10000) > 2) stop 4

  ! No iteration overflows, but a lane that has finished would.
  a = 1d120
  a(7) = 1d60
  call halt_on_overflow(square_until_large, r, a, n)
  if (any(abs(r / 1d240 - 1) > 1d-9)) stop 5
  print '(a)', 'ok'
end program
