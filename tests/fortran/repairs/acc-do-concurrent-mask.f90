! DO CONCURRENT in a kernels region skips the iterations that its mask excludes.
! repair: concurrent-loops
program acc_do_concurrent_mask
  implicit none
  integer :: marks(20), i
  marks = 0
  !$acc kernels
  do concurrent(i=1:20, mod(i, 2) == 0)
    marks(i) = 1
  end do
  !$acc end kernels
  if (sum(marks) /= 10) error stop 1
  print '(a)', 'ok'
end program
