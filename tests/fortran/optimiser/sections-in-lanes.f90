! Sections that are copied in and out, short dimensions that are guessed, and interleaved members.
module sections
  implicit none
contains
  pure subroutine sweep(n, t, total)
    integer, intent(in) :: n
    real(8), intent(inout) :: t(n)
    real(8), intent(out) :: total
    integer :: k
    do k = 2, n
      t(k) = t(k) + t(k - 1) / (1 + t(k)**2)
    end do
    total = sum(t)
  end subroutine

  pure real(8) function weighted(v)
    real(8), intent(in) :: v(5)
    weighted = (v(1) + 2 * v(2) + 4 * v(3)) / (1 + v(4)**2 + v(5)**2)
  end function

  subroutine columns(t, totals)
    real(8) :: t(:, :), totals(:)
    integer :: i
    !$omp parallel do
    do i = 1, size(t, 1)
      call sweep(size(t, 2), t(i, :), totals(i))
    end do
  end subroutine

  subroutine windows(u, w)
    real(8), intent(in) :: u(:, :)
    real(8), intent(out) :: w(:)
    integer :: i
    !$omp parallel do
    do i = 5, size(u, 1)
      w(i) = weighted(u(i, 1:5)) - weighted(u(i:i - 4:-1, 2)) + weighted(u(i - 4:i, 1))
    end do
  end subroutine

  subroutine forces(x, f)
    real(8), intent(in) :: x(:, :)
    real(8), intent(out) :: f(:, :)
    real(8) :: d(3)
    integer :: i, j
    !$omp parallel do private(d)
    do i = 1, size(x, 2)
      f(:, i) = 1
      do j = 1, size(x, 2)
        d(1:size(x, 1)) = x(:, i) - x(:, j)
        if (abs(d(1)) < 4) f(:, i) = f(:, i) + (x(:, i) - x(:, j)) / (1 + d(2)**2)
      end do
    end do
  end subroutine

  subroutine turn(n, p, z)
    integer :: n, i
    real(8) :: p(3, n)
    complex(8) :: z(n)
    !$omp parallel do
    do i = 1, n
      p(3, i) = p(1, i) / (1 + p(2, i)**2)
      p(1, i) = p(2, i) / (1 + p(1, i)**2)
      p(2, i) = p(2, i) + 1
      z(i) = (z(i) + 1) / cmplx(p(1, i), mod(i, 3), 8) + exp(z(i))
    end do
  end subroutine

  subroutine chain(n, p)
    integer :: n, i
    real(8) :: p(2, n)
    !$omp parallel do
    do i = 1, n
      p(1, i) = 1 / (1 + p(2, i)**2)
      p(2, i) = 1 / (2 + p(1, i))
    end do
  end subroutine
end module

program main
  use sections
  implicit none
  real(8), allocatable :: t(:, :), u(:, :), x(:, :), f(:, :), totals(:), w(:)
  complex(8), allocatable :: z(:), y(:)
  real(8) :: total, own(3)
  integer :: n, rows, i, j

  ! With one row, its section is contiguous.
  do n = 1, 121, 40
    t = numbers(n, 7)
    u = t
    totals = t(:, 1)
    call columns(t, totals)
    do i = 1, n
      call sweep(7, u(i, :), total)
      if (total /= totals(i)) error stop 1
    end do
    if (any(t /= u)) error stop 2

    w = totals
    call windows(t, w)
    if (any(w(5:) /= [(weighted(t(i, 1:5)) - weighted(t(i:i - 4:-1, 2)) + weighted(t(i - 4:i, 1)), i = 5, n)])) error stop 3

    do rows = 2, 3
      x = numbers(rows, n)
      f = x
      call forces(x, f)
      do i = 1, n
        own = 1
        do j = 1, n
          if (abs(x(1, i) - x(1, j)) < 4) own(:rows) = own(:rows) + (x(:, i) - x(:, j)) / (1 + (x(2, i) - x(2, j))**2)
        end do
        if (any(f(:, i) /= own(:rows))) error stop 4
      end do
    end do

    f = x
    z = cmplx(x(1, :), x(2, :), 8) * [(merge(1d-200, 1d0, mod(i, 7) == 0), i = 1, n)]
    y = z
    call turn(n, f, z)
    if (any(f(3, :) /= x(1, :) / (1 + x(2, :)**2)) .or. any(f(2, :) /= x(2, :) + 1)) error stop 5
    if (any(f(1, :) /= x(2, :) / (1 + x(1, :)**2))) error stop 6
    y = (y + 1) / cmplx(f(1, :), [(mod(i, 3), i = 1, n)], 8) + exp(y)
    if (any(abs(z - y) > 1d-15 * abs(y))) error stop 7

    x = numbers(2, n)
    f = x
    call chain(n, f)
    if (any(f(2, :) /= 1 / (2 + 1 / (1 + x(2, :)**2)))) error stop 8
  end do
  print '(a)', 'ok'
contains
  function numbers(rows, columns)
    integer, intent(in) :: rows, columns
    real(8) :: numbers(rows, columns)
    integer :: i
    numbers = reshape([(mod(i * i, 13) - 5.5d0, i = 1, rows * columns)], [rows, columns])
  end function
end program
