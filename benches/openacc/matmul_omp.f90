! A matrix product, column by column, checked against its closed form.
program matrix_product
  implicit none
  integer, parameter :: n = 400, rounds = 100
  real(8), allocatable :: a(:, :), b(:, :), c(:, :)
  integer :: round, i, j
  allocate (c(n, n))
  a = reshape([((real(i + j, 8), i=1, n), j=1, n)], [n, n])
  b = reshape([((real(j, 8), i=1, n), j=1, n)], [n, n])
  c = 0
  do round = 1, rounds
    call multiply_add(n, a, b, c)
  end do
  do j = 1, n
    do i = 1, n
      if (c(i, j) /= real(rounds, 8)*j*(n*i + n*(n + 1)/2)) error stop 1
    end do
  end do
  print '(a)', 'ok'
contains
  subroutine multiply_add(n, a, b, c)
    integer, intent(in) :: n
    real(8), intent(in) :: a(n, n), b(n, n)
    real(8), intent(inout) :: c(n, n)
    integer :: i, j, k
    !$omp parallel do
    do j = 1, n
      do k = 1, n
        !$omp simd
        do i = 1, n
          c(i, j) = c(i, j) + a(i, k)*b(k, j)
        end do
      end do
    end do
  end subroutine
end program
