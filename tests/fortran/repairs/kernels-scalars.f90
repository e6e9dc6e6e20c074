! An independent loop in kernels reduces the scalars that it only updates, and carries others in order.
! repair: iteration-scalars implicit-data
program main
  implicit none
  integer, parameter :: n = 20000
  integer :: i, j, count, high, chain, t, out(n)
  real(8) :: total, low
  complex(8) :: z, w
  logical :: all_small
  count = 0; high = 0; total = 0; low = 0; z = 0; all_small = .true.; chain = 0
  !$acc kernels copy(total)
  !$acc loop independent
  do i = 1, n
    w%re = i; w%im = 1
    call double(i, t)
    out(i) = t
    high = max(high, t)
    low = min(-w%re, low)
    z = z + w
    all_small = all_small .and. i < n
    !$acc loop independent
    do j = 1, 3
      count = count + 1
      total = total + j - 1
    end do
    if (mod(i, 2) == 0) count = count - 1
  end do
  !$acc loop independent
  do i = 1, n
    chain = mod(3*chain + 1, 7)
  end do
  !$acc end kernels
  if (count /= 5*n/2 .or. total /= 3*n .or. high /= 2*n .or. low /= -n .or. all_small) error stop 1
  if (z /= cmplx(n/2*(n + 1), n, 8) .or. any(out /= [(2*i, i=1, n)])) error stop 2
  if (chain /= 4) error stop 3
  print '(a)', 'ok'
contains
  subroutine double(x, y)
    !$acc routine seq
    integer :: x, y
    y = 2*x
  end subroutine
end program
