! An array whose default values are zeros starts as zeros, and one with any other value does not.
module m
  type blank
    real(8) :: x = 0
    logical :: seen = .false.
    integer :: counts(2) = 0
  end type
  type signed
    real :: x = 0, y = -0.0
  end type
  type(blank) :: zeros(20000000)
  type(signed) :: others(20000)
end module
program main
  use m
  integer :: i, total
  total = 0
  !$omp parallel do reduction(+: total)
  do i = 1, 20000
    if (zeros(i)%x == 0 .and. .not. zeros(i)%seen .and. sign(1.0, others(i)%y) < 0) total = total + 1
  end do
  if (total /= 20000) error stop 1
  print '(a)', 'ok'
end program
