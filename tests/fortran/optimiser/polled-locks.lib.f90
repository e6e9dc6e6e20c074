logical function has_turn_in_critical(turn) result(has_turn)
  use omp_lib
  implicit none
  integer :: turn
  integer, volatile, save :: busy(3) = 0
  !$omp critical
  has_turn = sum(busy) + mod(turn, omp_get_num_threads()) == omp_get_thread_num()
  if (has_turn) turn = turn + 1
  !$omp end critical
end function
