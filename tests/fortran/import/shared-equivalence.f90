! Equivalenced variables have no name in MLIR, and are shared even if only a team uses them.
program p
  implicit none
  call share()
  print '(a)', 'ok'
contains
  subroutine share()
    integer :: a, b
    equivalence (a, b)
    !$omp parallel
    !$omp single
    a = 4711
    !$omp end single
    if (b /= 4711) error stop 1
    !$omp end parallel
  end subroutine
end program
