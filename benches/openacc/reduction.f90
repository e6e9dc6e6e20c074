! A dot product and a maximum, over numbers whose sums are exact in any order.
program reduction
  implicit none
  integer, parameter :: n = 100000, rounds = 20000
  real(8), allocatable :: x(:), y(:)
  real(8) :: dot, top
  integer :: round, i
  x = [(real(mod(i, 10), 8), i=1, n)]
  y = [(2d0, i=1, n)]
  do round = 1, rounds
    x(n) = round
    call measure(n, x, y, dot, top)
    if (dot /= 9*n + 2*round .or. top /= max(9, round)) error stop 1
  end do
  print '(a)', 'ok'
contains
  subroutine measure(n, x, y, dot, top)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n), y(n)
    real(8), intent(out) :: dot, top
    integer :: i
    dot = 0
    top = -1
    !$acc parallel loop reduction(+:dot) reduction(max:top)
    do i = 1, n
      dot = dot + x(i)*y(i)
      top = max(top, x(i))
    end do
  end subroutine
end program
