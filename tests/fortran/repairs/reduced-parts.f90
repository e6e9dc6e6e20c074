! Parts of one array may each be reduced, by the same operator or by others.
! repair: array-parts repeated-copies
program main
  implicit none
  integer, parameter :: top = 4
  integer :: stats(0:5), i, low
  real :: grid(2, 2)
  stats = 1; low = 3
  grid = 1
  !$omp parallel do reduction(+: stats(0:1), stats(5)) reduction(min: stats(low)) &
  !$omp& reduction(max: stats(top), grid(1, 2)) reduction(+: grid(2, 1))
  do i = 1, 50
    stats(mod(i, 2)) = stats(mod(i, 2)) + 1
    stats(low) = min(stats(low), -i)
    stats(top) = max(stats(top), i)
    stats(5) = stats(5) + 2
    grid(1, 2) = max(grid(1, 2), real(i))
    grid(2, 1) = grid(2, 1) + 1
  end do
  if (any(stats /= [26, 26, 1, -50, 50, 101])) error stop 1
  if (any(grid /= reshape([1, 51, 50, 1], [2, 2]))) error stop 2
  !$omp parallel do reduction(+: stats(1), stats(2))
  do i = 1, 50
    stats(1) = stats(1) + 1
    stats(2) = stats(2) + 2
  end do
  if (any(stats(:2) /= [26, 76, 101])) error stop 3
  ! A region that uses the array whole keeps a whole copy for each part.
  !$omp parallel do reduction(+: stats(1), stats(2))
  do i = 1, 50
    stats = stats + [0, 1, 2, 0, 0, 0]
  end do
  if (any(stats(:2) /= [26, 126, 201])) error stop 4
  print '(a)', 'ok'
end program
