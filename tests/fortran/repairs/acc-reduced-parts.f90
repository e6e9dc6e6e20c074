! Parts of one array may each be reduced in OpenACC too, also again by a loop inside.
! repair: array-parts
program main
  implicit none
  integer :: stats(0:5), i, j
  real, allocatable :: sums(:)
  stats = 1
  allocate (sums(-1:2), source=1.0)
  !$acc parallel loop reduction(+: stats(0:1), sums(-1), sums(2)) reduction(max: stats(4))
  do i = 1, 50
    stats(mod(i, 2)) = stats(mod(i, 2)) + 1
    stats(4) = max(stats(4), i)
    !$acc loop reduction(+: sums(-1), sums(2))
    do j = 1, 3
      sums(-1) = sums(-1) + 1
      sums(2) = sums(2) + 2
    end do
  end do
  if (any(stats /= [26, 26, 1, 1, 50, 1]) .or. any(sums /= [151, 1, 1, 301])) error stop 1
  print '(a)', 'ok'
end program
