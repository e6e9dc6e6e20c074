! A common block named in a data clause is shared, so a region's stores to its scalars stay.
program acc_common_block_clauses
  implicit none
  integer :: steps, cells(20), i
  common /state/ steps, cells
  steps = 0; cells = 0
  !$acc data copy(/state/)
  !$acc serial
  steps = steps + 1
  !$acc end serial
  !$acc parallel loop
  do i = 1, 20
    cells(i) = i + steps
  end do
  !$acc end data
  if (steps /= 1 .or. sum(cells) /= 230) error stop 1
  print '(a)', 'ok'
end program
