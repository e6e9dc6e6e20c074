! Lanes read nothing of an array whose last extent is zero.
module m
  implicit none
  integer, parameter :: rows = 50000000
  real(8), allocatable :: a(:, :), w(:, :)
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
        if (t > 5) t = t + w(rows - i, 1)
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
  allocate (a(200, 1), w(rows, 0))
  a = 1; a(12:, 1) = 7; a(11, 1) = -1
  call columns(200, 1)
  error stop 'wrong'
end
