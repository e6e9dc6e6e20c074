! Many threads run target regions at once, each with its own league, tasks and deep stack.
! env: OMP_STACKSIZE=32M
module m
  use omp_lib
  implicit none
contains
  recursive subroutine descend(depth, total)
    integer :: depth, total
    integer, volatile :: frame(4096)
    frame(1) = 1
    if (depth > 1) call descend(depth - 1, total)
    total = total + frame(1)
  end subroutine
  subroutine work(round)
    integer :: round, i, total, tasks, threads
    total = 0; tasks = 0
    !$omp target teams distribute parallel do reduction(+: total) map(total)
    do i = 1, 100
      total = total + i
    end do
    !$omp target map(total, tasks, threads)
    if (round == 1) call descend(1000, total)
    !$omp parallel num_threads(3)
    !$omp task
    !$omp atomic
    tasks = tasks + 1
    !$omp end task
    !$omp end parallel
    !$omp end target
    !$omp target thread_limit(2) map(threads)
    !$omp parallel num_threads(3)
    !$omp masked
    threads = omp_get_num_threads()
    !$omp end masked
    !$omp end parallel
    !$omp end target
    if (total /= merge(6050, 5050, round == 1)) error stop 1
    if (tasks /= 3 .or. threads /= 2) error stop 2
  end subroutine
end module
program p
  use m
  integer :: round
  !$omp parallel do schedule(dynamic)
  do round = 1, 100
    call work(round)
  end do
  !$omp do schedule(dynamic)
  do round = 2, 5
    call work(round)
  end do
  print '(a)', 'ok'
end program
