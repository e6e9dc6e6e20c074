! The tests before a vector loop read no descriptor that has been freed.
module m
  implicit none
  type node
    real(8) :: big(100000)
    real(8), pointer, contiguous :: v(:)
  end type
contains
  subroutine gather(h, x, from, n)
    type(node), pointer :: h
    real(8), pointer, contiguous :: x(:), q(:)
    integer, value :: n
    integer :: from(n), i
    q => h%v
    deallocate (h)
    !$omp parallel do
    do i = 1, n
      x(i) = sqrt(q(from(i)) + 1) / (1 + q(from(i))**2) + i
    end do
  end subroutine
end module
program p
  use m
  type(node), pointer :: h
  real(8), pointer, contiguous :: x(:)
  integer :: from(200), i
  from = [(i, i = 1, 200)]
  allocate (h, x(200)); allocate (h%v(200)); h%v = 3
  call gather(h, x, from, 200)
  if (any(abs(x - from - 0.2d0) > 1d-9)) error stop 'wrong'
  print '(a)', 'ok'
end
