! A task that has not reached a cancellation point runs its target regions, and their tasks.
! env: OMP_CANCELLATION=true
program p
  implicit none
  integer :: x
  x = 0
  !$omp parallel
  !$omp single
  !$omp taskgroup
  !$omp task if(.false.)
  !$omp cancel taskgroup
  !$omp end task
  !$omp target map(x)
  !$omp task shared(x)
  x = x + 1
  !$omp end task
  !$omp end target
  !$omp end taskgroup
  !$omp end single
  !$omp end parallel
  if (x /= 1) error stop 1
  print '(a)', 'ok'
end program
