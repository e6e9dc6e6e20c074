! Atomic sums of reals lose no update, and keep the order in which each thread makes its own.
program main
  use omp_lib
  implicit none
  integer, parameter :: n = 100000, cells = 3000
  real(8), allocatable :: counts(:), weights(:)
  real(8) :: own(0:63), wanted(0:63)
  real :: total
  integer :: i, k

  ! Most cells lie in a thread's window, and the others are updated at once.
  allocate(counts(cells), source=0d0)
  weights = [(0.5d0 * mod(i, 4), i = 1, n)]
  total = 0
  !$omp parallel do private(k) schedule(dynamic, 100)
  do i = 1, n
    k = merge(1 + mod(i, 5), 1 + mod(i, cells), mod(i, 2) == 0)
    !$omp atomic
    counts(k) = counts(k) + weights(i)
    !$omp atomic
    counts(k) = counts(k) - 2
  end do
  do i = 1, n
    k = merge(1 + mod(i, 5), 1 + mod(i, cells), mod(i, 2) == 0)
    counts(k) = counts(k) - weights(i) + 2
  end do
  if (any(counts /= 0)) error stop 1

  !$omp parallel do
  do i = 1, n
    !$omp critical
    total = total + mod(i, 3)
    !$omp end critical
  end do
  if (total /= n) error stop 2

  ! Each term is lost if it is added by itself, and many together are not.
  own = 1
  wanted = 1
  !$omp parallel private(k)
  k = omp_get_thread_num()
  !$omp do
  do i = 1, n
    !$omp atomic
    own(k) = own(k) + 1d-16
  end do
  !$omp end parallel
  if (any(own /= wanted)) error stop 3
  print '(a)', 'ok'
end program
