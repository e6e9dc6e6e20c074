! An absent argument has no value to copy, and is still absent in the region.
program absent_optional
  implicit none
  integer, parameter :: n = 5000
  integer :: a(n)
  call fill(a)
  if (any(a /= 1)) error stop 1
  call fill(a, 7, [20, 30])
  if (any(a /= 37)) error stop 2
  print '(a)', 'ok'
contains
  subroutine fill(a, by, extra)
    integer :: a(n), i
    integer, optional :: by, extra(:)
    !$acc parallel loop
    do i = 1, n
      a(i) = 1
      if (present(by)) a(i) = by
      if (present(extra)) a(i) = a(i) + extra(2)
    end do
  end subroutine
end program
