! A pointer whose target has been freed keeps its extents, but lanes read none of it.
module m
  implicit none
  real(8), allocatable :: a(:, :)
  real(8), pointer, contiguous :: w(:)
  real(8), target :: table(200)
  character(40) :: line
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
          write (line, *) 'switching to the table at', i
          w => table
          t = 0
        end if
        a(i, j) = sqrt(t) / (1 + t * t)
      end do
    end subroutine
  end subroutine
end module
program p
  use m
  real(8), allocatable, target :: old(:)
  allocate (a(200, 1), old(10000000))
  w => old(5000000:)
  deallocate (old)
  table = 2
  a = 1; a(12:, 1) = 7; a(11, 1) = -1
  call columns(200, 1)
  if (any(abs(a(12:, 1) - 3d0 / 82) > 1d-12)) error stop 'wrong'
  print '(a)', 'ok'
end
