! Copyprivate of a threadprivate common block broadcasts all its members.
program copyprivate_common_block
  implicit none
  integer :: code, extra(3), wrong
  real :: scale
  common /setup/ code, extra
  !$omp threadprivate(/setup/)
  wrong = 0
  !$omp parallel private(scale) reduction(+:wrong)
  code = 0; extra = 0; scale = 0
  !$omp barrier
  !$omp single
  code = 6; extra = [7, 8, 9]; scale = 2
  !$omp end single copyprivate(/setup/, scale)
  if (code /= 6 .or. any(extra /= [7, 8, 9]) .or. scale /= 2) wrong = wrong + 1
  !$omp end parallel
  if (wrong /= 0) error stop 1
  print '(a)', 'ok'
end program
