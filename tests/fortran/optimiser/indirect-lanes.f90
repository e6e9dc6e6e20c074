! Lanes that read through indices, and arrays whose short dimension is not the one that was guessed.
module fields
  implicit none
  real(8), allocatable :: q(:, :), f(:, :)
contains
  subroutine make(n)
    integer, intent(in) :: n
    allocate(q(3, 0:n + 1), f(3, n))
  end subroutine

  pure function turned(v) result(w)
    real(8), intent(in) :: v(:)
    real(8) :: w(size(v))
    w = v(size(v):1:-1) + 1 / (1 + v**2)
  end function

  subroutine fluxes(n)
    integer, intent(in) :: n
    integer :: i
    !$omp parallel do
    do i = 1, n
      f(:, i) = turned(q(:, i + 1) - q(:, i - 1))
    end do
  end subroutine

  subroutine check_fluxes(n, code)
    integer, intent(in) :: n, code
    integer :: i
    q = reshape([(mod(i * i, 17), i = 1, size(q))], shape(q))
    call fluxes(n)
    do i = 1, n
      if (any(f(:, i) /= turned(q(:, i + 1) - q(:, i - 1)))) error stop code
    end do
  end subroutine

  pure real(8) function around(a, n, i, j)
    integer, intent(in) :: n, i, j
    real(8), intent(in) :: a(n, n)
    integer :: left, right, far
    right = i + 1
    if (right > n) right = 1
    left = max(i - 1, 1)
    far = 1 + mod(i + j, n - 1)
    around = a(right, j) - 2 * a(left, j) + 4 * a(1 + mod(i + 4, n), j)
    if (mod(i * j, 3) == 0) around = around + a(far, far) / 8 - a(far + 1, far + 1) + a(min(i + 2, n), 1)
  end function

  subroutine permute(from, to, order)
    real(8), pointer :: from(:), to(:)
    integer :: order(:), i
    !$omp parallel do num_threads(1)
    do i = 1, size(to)
      to(i) = sqrt(from(order(i)) + 1) / 3
    end do
  end subroutine

  subroutine check_permutation(from, to)
    real(8), pointer :: from(:), to(:)
    real(8), allocatable :: before(:), found(:)
    integer :: order(size(to)), i
    order = [(1 + mod(i + size(from) - 2, size(from)), i = 1, size(to))]
    allocate(before, source=to)
    call permute(from, to, order)
    allocate(found, source=to)
    to = before
    do i = 1, size(to)
      to(i) = sqrt(from(order(i)) + 1) / 3
    end do
    if (any(to /= found)) error stop 4
  end subroutine

  subroutine stencil(a, b, n)
    integer, intent(in) :: n
    real(8) :: a(n, n), b(n, n)
    integer :: i, j
    !$omp parallel do
    do j = 1, n
      !$omp simd
      do i = 1, n
        b(i, j) = around(a, n, i, j)
      end do
    end do
  end subroutine
end module

program main
  use fields
  implicit none
  real(8), allocatable :: a(:, :), b(:, :), other(:, :)
  real(8), pointer :: all(:), from(:), to(:)
  integer :: n, i, j, rows

  call make(101)
  call check_fluxes(101, 1)
  ! Twenty rows do not fit a temporary's buffer.
  do rows = 2, 20, 9
    allocate(other(0:rows - 1, 0:102))
    call move_alloc(other, q)
    allocate(other(rows, 101))
    call move_alloc(other, f)
    call check_fluxes(101, 2)
  end do

  do n = 2, 70, 17
    a = reshape([(mod(i * 31, 257), i = 1, n * n)], [n, n])
    b = a
    call stencil(a, b, n)
    if (any(b /= reshape([((around(a, n, i, j), i = 1, n), j = 1, n)], [n, n]))) error stop 3
  end do

  ! The arrays lie apart, are one, and overlap by a stride that runs backwards.
  allocate(all(200), source=[(1d0 * i, i = 1, 200)])
  to => all(101:)
  do i = 1, 3
    if (i == 1) from => all(:100)
    if (i == 2) from => all(101:)
    if (i == 3) from => all(120:1:-1)
    call check_permutation(from, to)
  end do
  print '(a)', 'ok'
end program
