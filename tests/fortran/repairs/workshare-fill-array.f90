! Parallel workshare may give a whole array one value.
! repair: broadcasts
program workshare_fill_array
  implicit none
  real :: field(5000)
  !$omp parallel workshare
  field = 2
  !$omp end parallel workshare
  if (any(field /= 2)) error stop 1
  print '(a)', 'ok'
end program
