! Intrinsics that loops do in line, or in lanes, give the bits that flang's routines give.
module routines
  implicit none
  integer, parameter :: n = 1003, results = 17
contains
  ! The loop in `main` inlines this, and `serially` leaves it to flang.
  pure subroutine compute(x, y, k, m, r)
    real(8), intent(in) :: x, y
    integer, intent(in) :: k, m
    real(8), intent(out) :: r(results)
    real(8) :: v(3)
    v = [x, y, x * 0.25d0]
    r(1) = nint(min(max(x, -1d9), 1d9))
    r(2) = int(x)
    r(3) = int(real(x))
    r(4) = int(x * 1d9, 8)
    r(5) = int(y, 2)
    r(6) = aint(x)
    r(7) = mod(x, y)
    r(8) = modulo(x, y)
    r(9) = norm2(v)
    r(10) = norm2(real(v(1:3:2) * 1d-270))
    r(11) = merge(1, 0, abs(cmplx(x, y, 8)) > 5)
    r(12) = merge(1, 0, abs(y) >= hypot(x * 1d-9, y))
    r(17) = merge(1, 0, abs(cmplx(max(min(x, 1d9), -1d9), 3)) <= 5)
    r(13) = k / m
    r(14) = mod(k, m)
    r(15) = modulo(k, m)
    r(16) = mod(k, 7)**mod(abs(m), 9)
  end subroutine

  subroutine serially(x, y, k, m, r)
    real(8), intent(in) :: x(n), y(n)
    integer, intent(in) :: k(n), m(n)
    real(8), intent(out) :: r(results, n)
    integer :: i
    do i = 1, n
      call compute(x(i), y(i), k(i), m(i), r(:, i))
    end do
  end subroutine
end module

program main
  use routines
  implicit none
  real(8), parameter :: xs(*) = [0d0, -0d0, 3d0, -3d0, 2.5d0, -2.5d0, 0.49999999999999994d0, 4d0, 8d0, &
    2147483647d0, 2147483648d0, -2147483649d0, 2147483520d0, 1d290, -1d290, 1d-290, 9.3d9]
  real(8), parameter :: ys(*) = [4d0, -4d0, 3d0, 1d-200, 1d200, 4.000000000000001d0, 32767.5d0, -32769d0]
  integer, parameter :: ks(*) = [huge(1), -huge(1), huge(1) - 1, 0, 1, -1, 46341], &
    ms(*) = [1, -1, huge(1), 2, -3]
  real(8) :: x(n), y(n), found(results, n), wanted(results, n), r(results), low(n), whole(n)
  integer :: k(n), m(n), quotient(n), i

  do i = 1, n
    x(i) = merge(xs(1 + mod(i, size(xs))), 9 * sin(1d0 * i), i < 500)
    y(i) = merge(ys(1 + mod(i, size(ys))), 0.1d0 + 7 * cos(3d0 * i)**2, i < 400)
    k(i) = merge(ks(1 + mod(i, size(ks))), i * 7919 - 3000000, i < 200)
    m(i) = merge(ms(1 + mod(i, size(ms))), 2 * i - 1001, i < 100)
  end do
  call serially(x, y, k, m, wanted)

  !$omp parallel do private(r)
  do i = 1, n
    call compute(x(i), y(i), k(i), m(i), r)
    found(:, i) = r
  end do
  if (any(transfer(found, [0_8]) /= transfer(wanted, [0_8]))) error stop 1

  ! These are short enough to be sure of lanes.
  !$omp parallel do
  do i = 1, n
    low(i) = int(x(i)) + 0.5d0 * int(real(x(i))) + 0.25d0 * int(y(i), 2)
    whole(i) = int(x(i) * 1d9, 8)
    quotient(i) = ieor(k(i) / m(i), modulo(k(i), m(i)))
  end do
  if (any(low /= wanted(2, :) + 0.5d0 * wanted(3, :) + 0.25d0 * wanted(5, :))) error stop 2
  if (any(whole /= wanted(4, :))) error stop 3
  if (any(quotient /= ieor(int(wanted(13, :)), int(wanted(15, :))))) error stop 4
  print '(a)', 'ok'
end program
