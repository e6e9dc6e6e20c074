! A static loop's floating-point sum is the same every time.
program p
  implicit none
  integer, parameter :: n = 20000
  real(8) :: a(n), s, first
  integer :: i, r
  do i = 1, n
    a(i) = sin(real(i, 8)) * 10d0**mod(i * 7, 9)
  end do
  do r = 1, 400
    s = 0
    !$omp parallel do num_threads(8) reduction(+:s) schedule(static)
    do i = 1, n
      s = s + a(i)
    end do
    if (r == 1) first = s
    if (s /= first) error stop 1
  end do
  print '(a)', 'ok'
end program
