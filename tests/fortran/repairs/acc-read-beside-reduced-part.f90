! What lies outside the reduced part of an array is read from the original.
! repair: array-parts
program main
  implicit none
  integer :: a(4, 3), y(0:6), i, j
  a = 1; y = 3
  do j = 2, 3
    !$acc parallel loop reduction(+: a(:, j))
    do i = 1, 100
      a(1 + mod(i, 4), j) = a(1 + mod(i, 4), j) + a(1, j - 1)
    end do
  end do
  if (any(a /= spread([1, 26, 651], 1, 4))) error stop 1
  !$acc parallel loop gang
  do j = 1, 6
    !$acc loop vector reduction(+: y(j))
    do i = 1, 10
      y(j) = y(j) + y(0)
    end do
  end do
  if (any(y(1:) /= 33)) error stop 2
  print '(a)', 'ok'
end program
