! An 8-byte index may run from 1 to an 8-byte count.
program acc_index_kind_differs
  implicit none
  integer :: a(9)
  integer(8) :: j, n
  n = 9
  !$acc parallel loop
  do j = 1, n
    a(j) = 1
  end do
  if (any(a /= 1)) error stop 1
  print '(a)', 'ok'
end program
