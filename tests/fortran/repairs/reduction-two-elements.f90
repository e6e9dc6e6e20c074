! Two elements of one array may be reduced with different operators.
program reduction_two_elements
  implicit none
  integer :: stats(2), i
  stats = [0, -100]
  !$omp parallel do reduction(+:stats(1)) reduction(max:stats(2))
  do i = 1, 50
    stats(1) = stats(1) + i
    stats(2) = max(stats(2), -i)
  end do
  if (stats(1) /= 1275 .or. stats(2) /= -1) error stop 1
  print '(a)', 'ok'
end program
