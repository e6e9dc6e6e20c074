! An allocatable that nothing reads is still allocated anew by an assignment.
module m
  implicit none
contains
  subroutine last_step(x, n)
    real(8) :: x(:)
    real(8), allocatable :: t(:)
    integer :: i, n
    !$omp parallel do
    do i = 1, size(x)
      x(i) = i
    end do
    allocate (t(n))
    t = x
    if (x(100) /= 100) error stop 'wrong'
    print '(a)', 'ok'
    stop 0, quiet=.true.
  end subroutine
end module
program p
  use m
  real(8) :: x(100)
  call last_step(x, 10000000)
end
