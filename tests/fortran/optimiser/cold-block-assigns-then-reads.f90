! A block that assigns a string and then prints sees what the iteration before has left.
module m
  implicit none
  character(:), allocatable :: why
  character(40) :: line
  real(8) :: w(40), a(200, 1), b(200, 1)
contains
  subroutine column(j, n, m)
    integer, value :: j, n, m
    integer :: i, k
    do i = 1, n
      if (a(i, j) < 0) then
        why = 'negative value after '
        write (line, '(f10.3)') w(1)
      end if
      w(1) = a(i, j)
      do k = 2, m
        w(k) = sqrt(abs(w(k - 1))) / (1 + w(k - 1)**2)
      end do
      b(i, j) = w(m) + w(m / 2)
    end do
  end subroutine
  subroutine columns(nj, n, m)
    integer, value :: nj, n, m
    integer :: j
    !$omp parallel do
    do j = 1, nj
      call column(j, n, m)
    end do
  end subroutine
end module
program p
  use m
  integer :: i
  real(8) :: seen
  a(:, 1) = [(i, i = 1, 200)]; a(65, 1) = -1; w = 0
  call columns(1, 200, 40)
  read (line, *) seen
  if (seen /= 64) error stop 'wrong'
  print '(a)', 'ok'
end
