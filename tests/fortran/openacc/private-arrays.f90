! Each gang has a real copy of a private array or section, with the original's bounds.
module private_arrays_m
  implicit none
  type pair
    integer :: a, b(2)
  end type
contains
  integer function fourth(x)
    !$acc routine seq
    integer :: x(*)
    fourth = x(4)
  end function
end module
program private_arrays
  use private_arrays_m
  implicit none
  integer, parameter :: n = 50000
  integer :: w(10), shifted(0:9), big(20000), table(6, 5), got(n), i
  integer, allocatable :: grown(:), never(:)
  integer, target :: aim
  integer, pointer :: p
  type(pair) :: two
  allocate (grown(5:9))
  w = [(i, i=1, 10)]; shifted = w; grown = [5, 6, 7, 8, 9]; big = 1; two = pair(1, [2, 3])
  aim = 4; p => aim
  !$acc parallel loop firstprivate(w(3:5), shifted(3:5), grown, never, two, p) private(big)
  do i = 1, n
    w(3) = i; shifted(4) = i; grown(6) = i; big(20000) = i; two%b(1) = i
    got(i) = w(3) + shifted(4) + grown(6) + big(20000) + two%b(1) - 5*i
    got(i) = got(i) + w(5) + fourth(w) + shifted(5) + fourth(shifted) + grown(9) + lbound(grown, 1)
    got(i) = got(i) + two%b(2) + p
    if (allocated(never)) got(i) = 0
  end do
  if (any(got /= 5 + 4 + 6 + 4 + 9 + 5 + 3 + 4)) error stop 1
  if (w(3) /= 3 .or. shifted(4) /= 5 .or. grown(6) /= 6 .or. any(big /= 1) .or. two%b(1) /= 2) error stop 2
  table = reshape([(i, i=1, 30)], [6, 5])
  !$acc parallel loop firstprivate(table(4:5, 2:4))
  do i = 1, n
    table(4, 3) = i
    got(i) = table(4, 3) - i + table(5, 2) + table(5, 4) + sum(table(4:5, 4))
  end do
  if (any(got /= 11 + 23 + 45) .or. table(4, 3) /= 16) error stop 5
  call scratch(4, w(1:10:3))
  if (w(4) /= 4) error stop 4
  print '(a)', 'ok'
contains
  subroutine scratch(m, strided)
    integer :: m, strided(:), row(m), k, j
    !$acc parallel firstprivate(strided)
    !$acc loop gang private(row)
    do k = 1, n
      strided(2) = k
      do j = 1, m
        row(j) = k + j
      end do
      got(k) = sum(row) - 3*k - strided(2) + strided(4)
    end do
    !$acc end parallel
    if (any(got /= 20)) error stop 3
  end subroutine
end program
