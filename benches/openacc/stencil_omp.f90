! A five-point Jacobi sweep. A linear field is its own average, and a spike spreads without loss.
program stencil
  implicit none
  integer, parameter :: n = 512, steps = 200, rounds = 50
  real(8), allocatable :: a(:, :), b(:, :)
  real(8) :: before
  integer :: round, step, i, j
  allocate (a(n, n), b(n, n))
  do round = 1, rounds
    a = reshape([((real(i + 2*j, 8), i=1, n), j=1, n)], [n, n])
    before = sum(a)
    a(n/2, n/2) = a(n/2, n/2) + 1000
    b = a
    do step = 1, steps/2
      call sweep(n, a, b)
      call sweep(n, b, a)
    end do
    if (abs(sum(a) - before - 1000) > 1d-2 .or. a(n/2, n/2) > 3*n/2 + 4) error stop 1
  end do
  print '(a)', 'ok'
contains
  subroutine sweep(n, from, to)
    integer, intent(in) :: n
    real(8), intent(in) :: from(n, n)
    real(8), intent(inout) :: to(n, n)
    integer :: i, j
    !$omp parallel do
    do j = 2, n - 1
      !$omp simd
      do i = 2, n - 1
        to(i, j) = 0.25d0*(from(i - 1, j) + from(i + 1, j) + from(i, j - 1) + from(i, j + 1))
      end do
    end do
  end subroutine
end program
