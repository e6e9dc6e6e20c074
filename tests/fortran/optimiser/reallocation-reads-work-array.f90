! An assignment that allocates anew sees what the iteration before has left.
module m
  implicit none
  real(8) :: a(200, 1), b(200, 1), u(80)
  integer :: length(200)
  real(8), allocatable :: w(:)
contains
  subroutine column(j, n, m)
    integer, value :: j, n, m
    integer :: i, k
    do i = 1, n
      u(1) = a(i, j)
      do k = 2, m
        u(k) = sqrt(abs(u(k - 1))) / (1 + u(k - 1)**2)
      end do
      w = u(1:length(i))
      b(i, j) = w(size(w))
      u(m + 1) = a(i, j)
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
  a(:, 1) = [(i, i = 1, 200)]; u = 0
  length = 40; length(65) = 41
  allocate (w(40))
  call columns(1, 200, 40)
  if (b(65, 1) /= 64) error stop 'wrong'
  print '(a)', 'ok'
end
