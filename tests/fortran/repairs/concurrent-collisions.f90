! Iterations of a mapped DO CONCURRENT do not meet in a temporary, however they reach or set it.
! repair: concurrent-locals
! flags: -fopenmp -fdo-concurrent-to-openmp=host
module m
  implicit none
  type doubler
  contains
    procedure, nopass :: double
  end type
contains
  pure integer function slow(i)
    integer, intent(in) :: i
    integer :: k
    slow = i
    do k = 1, 20
      slow = mod(slow*7 + k, 1001)
    end do
  end function

  pure integer function half(x)
    integer, intent(in) :: x
    half = min(slow(x), 0) + x/2
  end function

  pure subroutine double(x, y)
    integer, intent(in) :: x
    integer, intent(out) :: y
    y = 2*x
  end subroutine

  subroutine through_pointer(p, a)
    integer, pointer, intent(in) :: p(:)
    integer :: a(:), i
    do concurrent(i=1:size(a))
      p(1) = i
      p(2) = slow(i)
      a(i) = p(1)
    end do
  end subroutine
end module
program main
  use m
  implicit none
  integer, parameter :: n = 200000
  integer :: a(n), w(0:1), both(2), i, t
  integer, pointer :: p(:)
  class(doubler), allocatable :: object
  character(8) :: text
  do concurrent(i=1:n)
    w(mod(i, 2)) = i
    w(1 - mod(i, 2)) = slow(i)
    a(i) = w(mod(i, 2))
  end do
  call check(1)
  allocate (p(2), object)
  call through_pointer(p, a)
  call check(2)
  do concurrent(i=1:n)
    write (text, '(i8)') i
    read (text, '(i8)') t
    a(i) = t
  end do
  call check(3)
  do concurrent(i=1:n)
    call double(i, t)
    a(i) = half(t)
  end do
  call check(4)
  do concurrent(i=1:n)
    call object%double(i, t)
    a(i) = min(slow(i), 0) + t/2
  end do
  call check(5)
  both = [0, 1]
  do concurrent(i=1:n)
    w(both) = i
    a(i) = min(slow(i), 0) + w(1)
  end do
  call check(6)
  print '(a)', 'ok'
contains
  subroutine check(code)
    integer, intent(in) :: code
    integer :: k
    if (any(a /= [(k, k=1, n)])) error stop code
    a = 0
  end subroutine
end program
