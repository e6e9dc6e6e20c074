! A variable that turns out to be zero is a valid thread count, chunk and step in code that never runs.
program main
  implicit none
  integer :: a(8), i, zero
  a = 1; zero = 0
  if (zero > 0) then
    !$omp parallel do num_threads(zero) schedule(dynamic, zero)
    do i = 1, 8, zero
      a(i) = 0
    end do
  end if
  if (any(a /= 1)) error stop 1
  print '(a)', 'ok'
end program main
