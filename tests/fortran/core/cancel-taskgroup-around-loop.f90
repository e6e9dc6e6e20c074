! A task that shares a loop's copy belongs to the taskgroup around the loop, and cancels that.
! env: OMP_CANCELLATION=true
program p
  implicit none
  integer :: i, own, ran
  ran = 0
  !$omp parallel
  !$omp taskgroup
  !$omp do schedule(static, 1) private(own)
  do i = 1, 64
    !$omp task shared(own)
    !$omp atomic write
    own = 1
    !$omp cancel taskgroup
    !$omp end task
  end do
  !$omp task
  !$omp cancellation point taskgroup
  !$omp atomic
  ran = ran + 1
  !$omp end task
  !$omp end taskgroup
  !$omp end parallel
  if (ran /= 0) error stop 1
  !$omp parallel num_threads(1)
  !$omp taskgroup
  !$omp single private(own)
  !$omp task shared(own)
  own = 1
  !$omp cancel taskgroup
  !$omp end task
  !$omp end single
  !$omp task
  !$omp cancellation point taskgroup
  ran = 1
  !$omp end task
  !$omp end taskgroup
  !$omp end parallel
  if (ran /= 0) error stop 2
  print '(a)', 'ok'
end program
