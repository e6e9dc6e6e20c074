! A task may write a shared array to a string after a sibling has made that array private.
program io_array_in_task
  implicit none
  integer :: digits(2)
  character(8) :: text
  digits = [4, 2]
  !$omp parallel private(text)
  !$omp task private(digits)
  digits = 0
  !$omp end task
  !$omp task
  write (text, '(2i1)') digits
  if (text /= '42') error stop 1
  !$omp end task
  !$omp end parallel
  print '(a)', 'ok'
end program
