! A DO CONCURRENT that is mapped to OpenMP may use variables of any type as temporaries.
! repair: concurrent-locals iteration-scalars
! flags: -fopenmp -fdo-concurrent-to-openmp=host
program main
  implicit none
  integer, parameter :: n = 100000
  type pair
    integer :: x, y
  end type
  type(pair) :: p
  integer :: out(n), work(3), i, k, t, found
  complex :: z
  found = 0
  do concurrent(i=1:n)
    call double(i, t)
    z = cmplx(t, 1)
    if (i == 77) found = t
    out(i) = nint(z%re)
  end do
  if (any(out /= [(2*i, i=1, n)]) .or. found /= 154) error stop 1
  do concurrent(i=1:n)
    do k = 1, 3
      work(k) = i + k
    end do
    p = pair(sum(work), i)
    out(i) = p%x - p%y
  end do
  if (any(out /= [(2*i + 6, i=1, n)])) error stop 2
  print '(a)', 'ok'
contains
  pure subroutine double(x, y)
    integer, intent(in) :: x
    integer, intent(out) :: y
    y = 2*x
  end subroutine
end program
