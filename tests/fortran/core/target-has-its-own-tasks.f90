! A target region waits for its own tasks, and not for those of the task that meets it.
program p
  use omp_lib
  implicit none
  integer(omp_event_handle_kind) :: event
  integer :: x, y
  x = 0; y = 0
  !$omp task detach(event) depend(out: x) shared(x)
  x = 1
  !$omp end task
  !$omp target nowait depend(inout: x) map(x)
  x = x * 10
  !$omp end target
  !$omp target map(y)
  !$omp task shared(y)
  y = 2
  !$omp end task
  !$omp taskwait
  !$omp barrier
  !$omp end target
  if (x /= 1 .or. y /= 2) error stop 1
  call omp_fulfill_event(event)
  !$omp taskwait
  if (x /= 10) error stop 2
  print '(a)', 'ok'
end program
