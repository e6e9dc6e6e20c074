! The index of a plain DO in a compute region has its final value after the loop.
! repair: plain-loops
program plain_do_index
  implicit none
  integer, parameter :: n = 20000
  integer :: a(n), b(5, 3, n), i, j, k
  !$acc parallel loop
  do i = 1, n
    do j = 1, mod(i, 5)
    end do
    a(i) = j
  end do
  if (any(a /= [(mod(i, 5) + 1, i=1, n)])) error stop 1

  !$acc kernels
  do i = 1, n
    do j = 1, 3
      do k = 5, 1, -2
        b(k, j, i) = i
      end do
    end do
  end do
  !$acc end kernels
  if (i /= n + 1 .or. j /= 4 .or. k /= -1) error stop 2
  if (any(b(3, 2, :) /= [(i, i=1, n)])) error stop 3

  j = -1
  !$acc kernels loop independent
  do i = 1, n
    a(i) = 0
    if (i < 100) then
      do j = 1, i
      end do
      a(i) = j
    end if
  end do
  if (j /= 100 .or. any(a(:99) /= [(i + 1, i=1, 99)])) error stop 4
  print '(a)', 'ok'
end program
