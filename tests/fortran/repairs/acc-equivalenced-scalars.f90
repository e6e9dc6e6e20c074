! Equivalenced and volatile scalars get the roles that other scalars do.
! repair: implicit-data
program main
  implicit none
  integer, parameter :: n = 100000
  integer :: a(n), i, work, total, bits, words(2), member, alias
  integer, volatile :: watched
  real :: number
  common /block/ member
  equivalence (work, words(1)), (member, alias), (number, bits)
  work = -1; watched = -2; member = -3
  !$acc parallel loop
  do i = 1, n
    work = i; watched = 2*i; member = 3*i
    a(i) = work + watched + member
  end do
  if (any(a /= [(6*i, i=1, n)])) error stop 1
  if (work /= -1 .or. watched /= -2 .or. alias /= -3) error stop 2

  member = 0
  !$acc kernels
  !$acc loop independent gang
  do i = 1, n
    work = a(i)/i
    member = member + work
  end do
  !$acc end kernels
  if (alias /= 6*n .or. words(1) /= 6) error stop 3

  ! Two names of one place must go on meaning the same.
  !$acc serial copy(total)
  number = 1.0
  total = bits
  !$acc end serial
  if (total /= transfer(1.0, 0)) error stop 4
  print '(a)', 'ok'
end program
