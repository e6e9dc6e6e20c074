! An inner loop that names the outer index as private, and only reads it, sees its value.
! repair: outer-indices
program main
  implicit none
  integer :: a(30, 20), j, k, t
  !$acc kernels
  !$acc loop independent
  do k = 1, 20
    !$acc loop independent private(j, k, t)
    do j = 1, 30
      t = j + 30*(k - 1)
      a(j, k) = t
    end do
  end do
  !$acc end kernels
  if (any(reshape(a, [600]) /= [(j, j=1, 600)])) error stop 1
  print '(a)', 'ok'
end program
