! `parallel sections` copies in the items after a common block, whatever stands before it.
! repair: common-blocks
program main
  implicit none
  integer :: a, b, c
  common /first/ a /second/ b /third/ c
  !$omp threadprivate(/first/, /second/, /third/)
  a = 1; b = 2; c = 3
  !$omp parallel sections copyin(/first/, /second/)
  if (a /= 1 .or. b /= 2) error stop 1
  !$omp section
  if (a /= 1 .or. b /= 2) error stop 2
  !$omp end parallel sections
  !$omp parallel sections copyin(/first/, /third/)
  if (c /= 3) error stop 3
  !$omp section
  if (c /= 3) error stop 4
  !$omp end parallel sections
  b = 4
  !$omp parallel copyin(/first/, /second/)
  !$omp sections
  if (b /= 4) error stop 5
  !$omp section
  if (b /= 4) error stop 6
  !$omp end sections
  !$omp end parallel
  print '(a)', 'ok'
end program
