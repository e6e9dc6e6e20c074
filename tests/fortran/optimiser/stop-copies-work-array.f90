! The message of a stop is what the iteration before has left in a work array.
! exit: failure
! expect: 0000000000
module m
  implicit none
  real(8) :: a(200, 1), b(200, 1)
contains
  subroutine column(j, n, m)
    integer, value :: j, n, m
    integer :: i, k
    real(8) :: t
    character(40) :: last, text
    integer(1) :: codes(40)
    equivalence (last, codes)
    last = 'stale'
    do i = 1, n
      if (a(i, j) < 0) then
        text = last
        error stop text
      end if
      t = a(i, j)
      do k = 1, m
        t = sqrt(abs(t)) / (1 + t**2) + a(i, j)
        codes(k) = int(48 + iand(int(t), 63), 1)
      end do
      b(i, j) = t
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
  a(:, 1) = [(i, i = 1, 200)]; a(65, 1) = -1
  call columns(1, 200, 40)
end
