! Two elements of one array may each be reduced, and both results arrive.
program acc_reduction_two_elements
  implicit none
  real(8) :: sums(3)
  integer :: i
  sums = 2
  !$acc parallel loop reduction(+:sums(1), sums(3))
  do i = 1, 10
    sums(1) = sums(1) + 1
    sums(3) = sums(3) + 2
  end do
  if (sums(1) /= 12) error stop 1
  if (sums(3) /= 22) error stop 2
  print '(a)', 'ok'
end program
