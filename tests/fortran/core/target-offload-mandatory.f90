! With mandatory offloading, a device construct stops the program unless it asks for the host.
! env: OMP_TARGET_OFFLOAD=mandatory
! exit: 1
! expect: on the host: 3
! expect: mandatory.f90:22:
! expect: OMP_TARGET_OFFLOAD is mandatory, and `omp.target` has no device to use
program p
  use omp_lib
  implicit none
  integer :: x
  x = 0
  !$omp target data if(x > 0) map(x)
  !$omp target if(x > 0) map(x)
  x = x + 1
  !$omp end target
  !$omp end target data
  !$omp target device(omp_get_initial_device()) map(x)
  x = x + 2
  !$omp end target
  print '(a, i0)', 'on the host: ', x
  flush (6)
  !$omp target map(x)
  x = 0
  !$omp end target
end program
