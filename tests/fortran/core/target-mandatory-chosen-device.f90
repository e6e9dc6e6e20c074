! With mandatory offloading, the host may be chosen as the default device.
! env: OMP_TARGET_OFFLOAD=mandatory
program p
  use omp_lib
  implicit none
  integer :: x
  x = 0
  call omp_set_default_device(omp_get_initial_device())
  !$omp target map(x)
  x = x + 1
  !$omp end target
  !$omp parallel num_threads(2)
  !$omp target update to(x)
  !$omp end parallel
  if (x /= 1 .or. omp_get_default_device() /= omp_get_initial_device()) error stop 1
  print '(a)', 'ok'
end program
