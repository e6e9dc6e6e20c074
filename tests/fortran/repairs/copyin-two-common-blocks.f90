! Copyin of two common blocks copies both.
program copyin_two_common_blocks
  implicit none
  integer :: width, depth, wrong
  common /across/ width
  common /down/ depth
  !$omp threadprivate(/across/, /down/)
  wrong = 0
  !$omp parallel
  width = -1; depth = -1
  !$omp end parallel
  width = 30; depth = 40
  !$omp parallel copyin(/across/, /down/) reduction(+:wrong)
  width = width + 1
  depth = depth + 1
  if (width /= 31 .or. depth /= 41) wrong = wrong + 1
  !$omp end parallel
  if (wrong /= 0) error stop 1
  print '(a)', 'ok'
end program
