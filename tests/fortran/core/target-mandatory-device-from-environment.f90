! With mandatory offloading, the environment may choose the host as the default device.
! env: OMP_TARGET_OFFLOAD=mandatory
! env: OMP_DEFAULT_DEVICE=0
program p
  implicit none
  integer :: x
  x = 0
  !$omp target map(x)
  x = x + 1
  !$omp end target
  if (x /= 1) error stop 1
  print '(a)', 'ok'
end program
