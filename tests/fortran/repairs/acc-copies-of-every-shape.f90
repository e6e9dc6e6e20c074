! OpenACC copies sections of derived types, large arrays, and arguments that may be absent.
! repair: acc-copies
module m
  implicit none
  integer, parameter :: large = 3000000
  type pair
    integer :: x, y
  end type
contains
  subroutine work(out, n, fixed, sized, shaped, scalar)
    integer :: out(8), n, i
    integer, optional :: fixed(large), sized(n), shaped(0:), scalar
    !$acc parallel loop firstprivate(fixed, sized, shaped) copyout(out)
    do i = 1, 8
      out(i) = 0
      if (present(fixed)) out(i) = out(i) + fixed(large)
      if (present(sized)) out(i) = out(i) + sized(n)
      if (present(shaped)) out(i) = out(i) + shaped(0)
      if (present(scalar)) out(i) = out(i) + scalar
    end do
  end subroutine
end module
program main
  use m
  implicit none
  integer, save :: big(large), scratch(large)
  type(pair) :: pairs(2:5)
  integer :: out(8), i
  integer(2) :: short
  integer, allocatable :: total
  big = 1
  call work(out, 3)
  if (any(out /= 0)) error stop 1
  call work(out, 3, big, big, big, 1)
  if (any(out /= 4)) error stop 2
  pairs = [(pair(i, -i), i=2, 5)]
  !$acc parallel loop firstprivate(pairs(3:4)) private(scratch)
  do short = 1, 8_8
    scratch(large) = short; pairs(3)%y = short
    out(short) = pairs(4)%x + pairs(3)%y + scratch(large)
  end do
  if (any(out /= [(4 + 2*i, i=1, 8)]) .or. pairs(3)%y /= -3) error stop 3
  allocate (total, source=1)
  !$acc parallel loop reduction(+: total)
  do i = 1, 100
    total = total + 1
  end do
  if (total /= 101) error stop 4
  print '(a)', 'ok'
end program
