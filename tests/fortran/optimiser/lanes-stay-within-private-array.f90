! Lanes after the iteration that stops store nothing past their own arrays.
module m
  implicit none
  real(8) :: a(200, 1), b(200, 1)
contains
  subroutine column(j, n, room)
    integer, value :: j, n, room
    integer(8) :: i, k
    real(8) :: t
    do i = 1, n
      block
        real(8) :: w(room)
        w(1) = a(i, j)
        do k = 2, 2000 * i
          w(k) = sqrt(abs(w(k - 1))) / (1 + w(k - 1)**2)
        end do
        t = w(2000 * i) + w(1)
      end block
      if (t > 100) then
        if (i /= 2) error stop 'wrong'
        print '(a)', 'ok'
        stop 0, quiet=.true.
      end if
      b(i, j) = t
    end do
  end subroutine
  subroutine columns(nj, n, room)
    integer, value :: nj, n, room
    integer :: j
    !$omp parallel do
    do j = 1, nj
      call column(j, n, room)
    end do
  end subroutine
end module
program p
  use m
  a = 1; a(2, 1) = 200
  call columns(1, 200, 4000)
  error stop 'wrong'
end
