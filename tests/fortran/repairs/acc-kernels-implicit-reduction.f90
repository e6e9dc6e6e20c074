! A sum in a kernels loop marked independent, with no reduction clause, is found or reported.
program acc_kernels_implicit_reduction
  implicit none
  integer :: i, s
  s = 0
  !$acc kernels
  !$acc loop independent
  do i = 1, 1000
    s = s + i
  end do
  !$acc end kernels
  if (s /= 500500) error stop 1
  print '(a)', 'ok'
end program
