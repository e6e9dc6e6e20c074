! A target region copies scalars, and maps character variables, which OpenMP does not count as such.
program p
  implicit none
  character(4) :: word
  character :: letter
  integer :: n
  word = 'old'; letter = 'a'; n = 1
  !$omp target
  n = n + 1
  word(n:) = 'ars'
  letter = 'b'
  !$omp end target
  if (word /= 'oars' .or. letter /= 'b' .or. n /= 1) error stop 1
  print '(a)', 'ok'
end program
