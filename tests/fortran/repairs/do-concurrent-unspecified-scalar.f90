! A scalar that each DO CONCURRENT iteration sets before reading behaves as the iteration's own.
! flags: -fdo-concurrent-to-openmp=host
program do_concurrent_unspecified_scalar
  implicit none
  integer, parameter :: n = 400000
  integer :: out(n), i, k, t
  do concurrent(i=1:n)
    t = i
    do k = 1, 20
      t = t + k
    end do
    out(i) = t
  end do
  do i = 1, n
    if (out(i) /= i + 210) error stop 1
  end do
  print '(a)', 'ok'
end program
