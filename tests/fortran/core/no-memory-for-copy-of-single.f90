! A copy that `single` cannot allocate stops the program with a message.
! exit: 1
! expect: single.f90:8:9: out of memory
! repair: large-copies
subroutine fill(a, n)
  integer(8) :: n
  real(8) :: a(n)
  !$omp single private(a)
  call random_number(a(1:2))
  !$omp end single
end

program p
  real(8) :: a(2)
  call fill(a, 2_8**55 + command_argument_count())
end
