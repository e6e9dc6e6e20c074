! Loops that seldom print, or allocate anew, run in lanes until they do. Then each does so once, in order.
module cold
  implicit none
  character(len=6) :: journal(50)
  integer :: entries = 0
contains
  real(8) function root(x, number)
    real(8), intent(in) :: x
    integer, intent(in) :: number
    integer :: step
    if (x /= x) error stop 9
    root = 1
    do step = 1, 12
      root = (root + x / root) / 2
      if (abs(root * root - x) < 1d-9 * x) return
    end do
    write (journal(entries + 1), '(i6)') number
    entries = entries + 1
    root = -1
  end function

  subroutine roots(x, y, n, total)
    integer :: n, total, i
    real(8) :: x(n), y(n), r
    total = 0
    !$omp parallel do num_threads(1) private(r) reduction(+:total)
    do i = 1, n
      total = total + i
      r = root(x(i), i)
      y(i) = y(i) + r
    end do
  end subroutine

  ! This has stored by the time that it prints.
  subroutine late(x, y, n)
    integer :: n, i
    real(8) :: x(n), y(n)
    !$omp parallel do num_threads(1)
    do i = 1, n
      y(i) = y(i) + 1
      y(i) = y(i) + root(x(i), i)
    end do
  end subroutine

  subroutine smooth(a, r, length)
    real(8) :: a(:, :), r(:)
    real(8), allocatable :: w(:), v(:)
    integer :: length, i, k
    !$omp parallel private(w, v, k)
    allocate(w(size(a, 2)))
    if (length > 0) allocate(v(length))
    !$omp do
    do i = 1, size(a, 1)
      w(1) = a(i, 1)
      do k = 2, size(w)
        w(k) = a(i, k) / (1 + w(k - 1)**2)
      end do
      v = w - w(1)
      r(i) = sum(v) + size(v)
    end do
    !$omp end parallel
  end subroutine
end module

program main
  use cold
  implicit none
  integer, parameter :: n = 203, hard(*) = [70, 71, 130, 203]
  real(8) :: x(n), y(n), wanted(n), a(n, 40), w(40)
  integer :: total, i, k, found(size(hard))

  x = [(i, i = 1, n)]
  x(hard) = 1d20
  wanted = [(root(x(i), i), i = 1, n)]
  entries = 0
  y = 1
  call roots(x, y, n, total)
  if (entries /= size(hard) .or. total /= n * (n + 1) / 2 .or. any(y /= 1 + wanted)) error stop 1
  read (journal, '(i6)') found
  if (any(found /= hard)) error stop 2
  y = 0
  call late(x, y, n)
  if (entries /= 2 * size(hard) .or. any(y /= 1 + wanted)) error stop 3

  a = reshape([(mod(i * i, 7), i = 1, size(a))], shape(a))
  do i = 1, n
    w(1) = a(i, 1)
    do k = 2, size(w)
      w(k) = a(i, k) / (1 + w(k - 1)**2)
    end do
    wanted(i) = sum(w - w(1)) + size(w)
  end do
  do k = 0, 60, 20
    call smooth(a, y, k)
    if (any(y /= wanted)) error stop 4
  end do
  print '(a)', 'ok'
end program
