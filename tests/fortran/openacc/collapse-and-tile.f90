! Each iteration of a collapsed or tiled nest runs once, also with code between forced loops.
! repair: repeated-dimensions
program collapse_and_tile
  implicit none
  integer, parameter :: n = 301, m = 77
  integer :: a(m, n), rows(n), i, j, k
  a = 0; rows = 0
  !$acc parallel loop collapse(force:2)
  do i = 1, n
    k = 2*i
    do j = 1, m
      !$acc atomic update
      a(j, i) = a(j, i) + k
    end do
  end do
  if (any(a /= spread([(2*i, i=1, n)], 1, m))) error stop 1
  a = 0
  !$acc parallel loop tile(8, *) gang vector
  do i = n, 1, -1
    do j = 1, m, 2
      a(j, i) = a(j, i) + 1
    end do
  end do
  if (any(a(1::2, :) /= 1) .or. any(a(2::2, :) /= 0)) error stop 2
  ! Only the outer loop is independent on this device.
  !$acc parallel loop device_type(nvidia) collapse(2)
  do i = 1, 3
    do j = 2, m
      a(j, i) = a(j - 1, i) + 1
    end do
  end do
  if (any(a(m, :3) /= m)) error stop 3
  print '(a)', 'ok'
end program
