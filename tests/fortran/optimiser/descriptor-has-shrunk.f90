! A pointer's new bounds say nothing of an older pointer to the same data.
module m
  implicit none
contains
  subroutine sweep(p, x, from, n, m)
    real(8), pointer, contiguous :: p(:), x(:)
    integer, value :: n, m
    integer :: from(n), i, j
    !$omp parallel do
    do j = 1, m
      block
        real(8), pointer, contiguous :: q(:)
        q => p
        p => p(1:1)
        do i = 1, n
          x(i) = sqrt(q(from(i)) + 1) / (1 + q(from(i))**2) + i
        end do
      end block
    end do
  end subroutine
end module
program main
  use m
  real(8), pointer, contiguous :: p(:), x(:)
  real(8), target :: a(201)
  real(8) :: r(201)
  integer :: from(200), i
  from = [(i, i = 1, 200)]; a = 1; r = 1
  p => a; x => a(2:)
  call sweep(p, x, from, 200, 1)
  do i = 1, 200
    r(i + 1) = sqrt(r(i) + 1) / (1 + r(i)**2) + i
  end do
  if (any(abs(a - r) > 1d-9)) error stop 'wrong'
  print '(a)', 'ok'
end
