! A scalar that is another name for an element is read before any thread assigns to the array.
! repair: array-assignments
program main
  implicit none
  integer, parameter :: n = 90000
  integer :: a(n), e(n), e1, round
  equivalence(e(1), e1)
  do round = 1, 20
    a = 2; e = 2
    associate (pivot => a(1))
      !$omp parallel workshare
      a = a*(pivot + 1)
      !$omp end parallel workshare
    end associate
    !$omp parallel workshare
    e = e*(e1 + 1)
    !$omp end parallel workshare
    if (any(a /= 6)) error stop 1
    if (any(e /= 6)) error stop 2
  end do
  print '(a)', 'ok'
end program
