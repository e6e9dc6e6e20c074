! With mandatory offloading, a task that chooses the host does so for itself alone.
! env: OMP_TARGET_OFFLOAD=mandatory
! exit: 1
! expect: in the task: 1 0
! expect: own.f90:20:
program p
  use omp_lib
  implicit none
  integer :: x
  x = 0
  !$omp task
  call omp_set_default_device(omp_get_initial_device())
  !$omp target map(x)
  x = x + 1
  !$omp end target
  print '(a, i0, 1x, i0)', 'in the task: ', x, omp_get_default_device()
  flush (6)
  !$omp end task
  !$omp taskwait
  !$omp target map(x)
  x = x + 1
  !$omp end target
end program
