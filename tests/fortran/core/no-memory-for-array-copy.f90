! A copy that flang's recipe cannot allocate stops the program with a message.
! exit: 1
! expect: out of memory
subroutine fill(a, n)
  integer(8) :: n
  real(8) :: a(n)
  !$omp parallel private(a)
  call random_number(a(1:2))
  !$omp end parallel
end

program p
  real(8) :: a(2)
  call fill(a, 2_8**55 + command_argument_count())
end
