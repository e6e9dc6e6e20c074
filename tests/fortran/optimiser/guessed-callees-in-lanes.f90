! A call of a type-bound procedure runs in lanes.
module guessed
  implicit none
  type :: shape
    real(8) :: scale = 2
  contains
    procedure :: area
  end type
contains
  pure real(8) function area(self, x)
    class(shape), intent(in) :: self
    real(8), intent(in) :: x
    area = self%scale / (1 + sqrt(x))
  end function

  subroutine areas(it, x, y)
    class(shape), intent(in) :: it
    real(8) :: x(:), y(:)
    integer :: i
    !$omp parallel do
    do i = 1, size(x)
      y(i) = y(i) + it%area(x(i))
    end do
  end subroutine

  subroutine check(it, code)
    class(shape), intent(in) :: it
    integer :: code, i
    real(8) :: x(101), y(101)
    x = [(i, i = 1, size(x))]
    y = 1
    call areas(it, x, y)
    if (any(y /= [(1 + it%area(x(i)), i = 1, size(x))])) error stop code
  end subroutine
end module

program main
  use guessed
  implicit none
  call check(shape(3), 1)
  print '(a)', 'ok'
end program
