! A lane that has left the inner loop would overflow if it squared its value once more.
! The masks of AVX-512 could hide that.
! flags: --no-cpu-versions
program masked_lanes_raise_no_flag
  use ieee_exceptions
  implicit none
  integer, parameter :: n = 1000
  real :: start(n), x
  integer :: steps(n), i, k
  logical :: raised, seen
  start = [(merge(1.5, 1e10, mod(i, 2) == command_argument_count()), i = 1, n)]
  seen = .false.
  !$omp parallel private(raised) reduction(.or.:seen)
  call ieee_set_flag(ieee_overflow, .false.)
  !$omp do private(x, k)
  do i = 1, n
    x = start(i)
    k = 0
    do while (x < 1e15)
      x = x * x
      k = k + 1
    end do
    steps(i) = k
  end do
  call ieee_get_flag(ieee_overflow, raised)
  seen = raised
  !$omp end parallel
  if (any(steps(1::2) /= 1) .or. any(steps(2::2) /= 7)) error stop 1
  if (seen) error stop 2
  print '(a)', 'ok'
end program
