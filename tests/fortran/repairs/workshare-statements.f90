! A workshare runs statements of every kind in order, and allocates an array anew where it must.
! repair: array-assignments
program main
  implicit none
  integer, parameter :: n = 1000
  real, allocatable :: a(:), b(:), grown(:), grid(:, :)
  real :: fixed(n), total
  integer :: round, i
  allocate (a(0:n - 1), b(n), grid(3, n))
  do round = 1, 50
    if (allocated(grown)) deallocate (grown)
    !$omp parallel
    !$omp workshare
    b = 1
    a = b
    a = a + 2*b
    total = sum(a)
    a = a/a(0)
    grown = a + b
    grown = grown(:n/2)*2
    fixed = total/sum(b)
    fixed(2:) = fixed(:n - 1) + 1
    grid = spread(fixed, 1, 3)
    where (fixed > 3) b = 5
    forall (i=1:n) grid(:, i) = grid(:, i) + b(i)
    !$omp atomic
    total = total + 1
    a = cshift(b, 1) - a
    !$omp end workshare nowait
    !$omp barrier
    if (a(0) /= 4 .or. a(n - 1) /= 0) error stop 1
    !$omp end parallel
    if (lbound(a, 1) /= 0 .or. total /= 3*n + 1) error stop 2
    if (size(grown) /= n/2 .or. any(grown /= 4)) error stop 3
    if (any(grid(:, 1) /= 4) .or. any(grid(:, 2:) /= 9)) error stop 4
  end do
  print '(a)', 'ok'
end program
