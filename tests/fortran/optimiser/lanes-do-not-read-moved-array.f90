! An array that has been moved away keeps its extents, but lanes read none of it.
module m
  implicit none
  real(8), allocatable :: w(:), a(:, :)
contains
  subroutine columns(n, m)
    integer, value :: n, m
    integer :: j
    !$omp parallel do
    do j = 1, m
      call column(j)
    end do
  contains
    subroutine column(j)
      integer :: i, j
      real(8) :: t
      do i = 1, n
        t = a(i, j)
        if (t > 5) t = t + w(i)
        if (t < 0) then
          if (i /= 11) error stop 'wrong'
          print '(a)', 'ok'
          stop 0, quiet=.true.
        end if
        a(i, j) = sqrt(t) / (1 + t * t)
      end do
    end subroutine
  end subroutine
end module
program p
  use m
  real(8), allocatable :: old(:)
  allocate (a(200, 1), w(200))
  call move_alloc(w, old)
  a = 1; a(12:, 1) = 7; a(11, 1) = -1
  call columns(200, 1)
  error stop 'wrong'
end
