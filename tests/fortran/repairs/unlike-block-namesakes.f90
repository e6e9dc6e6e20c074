! In a task, a variable of a BLOCK may differ in type and shape from the outer one of its name.
! repair: block-namesakes
program unlike_block_namesakes
  implicit none
  real :: q
  integer :: wrong
  q = 0.5; wrong = 0
  !$omp parallel reduction(+: wrong)
  if (q /= 0.5) wrong = 1
  block
    integer :: q(3)
    q = 1
    !$omp task shared(q)
    q = 5
    !$omp end task
    !$omp taskwait
    !$ if (sum(q) /= 15) &
    !$ wrong = wrong + 1
  end block
  !$omp end parallel
  if (wrong /= 0 .or. q /= 0.5) error stop 1
  print '(a)', 'ok'
end program
