! A lane that has left the inner loop would take the root of a negative number if it went on.
! The masks of AVX-512 could hide that.
! only: x86_64
! flags: --no-cpu-versions
program masked_lanes_do_not_halt
  use ieee_exceptions
  implicit none
  integer, parameter :: n = 1000
  real :: start(n), x
  integer :: steps(n), i, k
  start = [(merge(0.25, 100.0, mod(i, 2) == command_argument_count()), i = 1, n)]
  !$omp parallel
  call ieee_set_halting_mode(ieee_invalid, .true.)
  !$omp do private(x, k)
  do i = 1, n
    x = start(i)
    k = 0
    do while (x >= 0)
      x = sqrt(x) - 1
      k = k + 1
    end do
    steps(i) = k
  end do
  !$omp end parallel
  if (any(steps(1::2) /= 4) .or. any(steps(2::2) /= 1)) error stop 1
  print '(a)', 'ok'
end program
