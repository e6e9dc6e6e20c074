! A region may call an internal routine that reads its host's variable.
program acc_calls_internal_routine
  implicit none
  real :: a(20), gain
  integer :: i
  gain = 3
  !$acc parallel loop
  do i = 1, 20
    a(i) = scaled(real(i))
  end do
  if (any(a /= [(3*i, i=1, 20)])) error stop 1
  print '(a)', 'ok'
contains
  real function scaled(x)
    !$acc routine seq
    real, intent(in) :: x
    scaled = gain*x
  end function
end program
