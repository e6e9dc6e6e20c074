! `target` maps an array that its host has got by USE, in a file that has `firstprivate` on a `target`.
! repair: target-copies
module hosted_state
  integer :: array(4)
  integer, allocatable :: scalar
end module

program main
  use hosted_state
  implicit none
  array = 0; scalar = 0
  call inner(3)
  if (any(array /= 3) .or. scalar /= 3) error stop 1
  print '(a)', 'ok'
contains
  subroutine inner(k)
    integer :: k
    !$omp target firstprivate(k)
    array = k; scalar = k
    !$omp end target
  end subroutine
end program
