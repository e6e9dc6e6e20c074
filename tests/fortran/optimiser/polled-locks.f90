! A thread that polls under a lock, or in a critical section, lets in the one whose turn it is.
module turns
  use omp_lib
  implicit none
  integer(omp_lock_kind) :: lock
  integer :: turn = 0
  integer, volatile :: busy(300) = 0
contains
  logical function has_taken_turn()
    has_taken_turn = sum(busy) + mod(turn, omp_get_num_threads()) == omp_get_thread_num()
    if (has_taken_turn) turn = turn + 1
  end function
end module

program main
  use turns
  implicit none
  integer, parameter :: rounds = 3000
  integer :: round
  logical :: is_done
  logical, external :: has_turn_in_critical
  call omp_init_lock(lock)
  !$omp parallel private(round, is_done)
  do round = 1, rounds
    do while (.not. has_turn_in_critical(turn))
    end do
  end do
  !$omp barrier
  do round = 1, rounds
    do
      call omp_set_lock(lock)
      is_done = has_taken_turn()
      call omp_unset_lock(lock)
      if (is_done) exit
    end do
  end do
  !$omp end parallel
  if (turn /= 2 * rounds * omp_get_max_threads()) error stop
  print '(a)', 'ok'
end program
