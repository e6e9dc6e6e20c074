! A task in a `single` that has copies cancels the task group around that.
! env: OMP_CANCELLATION=true
program main
  implicit none
  integer, allocatable :: values(:)
  integer :: total
  total = 0
  values = [1]
  !$omp parallel num_threads(1)
  !$omp taskgroup
  !$omp single firstprivate(values)
  !$omp task shared(total, values)
  total = total + values(1)
  !$omp cancel taskgroup
  !$omp end task
  !$omp end single
  !$omp task shared(total)
  total = total + 100
  !$omp end task
  !$omp end taskgroup
  !$omp end parallel
  if (total /= 1) error stop 1
  print '(a)', 'ok'
end program
