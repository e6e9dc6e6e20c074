! The copy that `single` makes of an assumed-shape array may be subscripted if it starts at 1.
program copy_with_lower_bound_one
  implicit none
  integer :: a(3) = [1, 2, 3]
  call check(a)
  print '(a)', 'ok'
contains
  subroutine check(a)
    integer :: a(1:)
    !$omp parallel
    !$omp single firstprivate(a)
    a(1) = a(3)
    if (any(a /= [3, 2, 3]) .or. lbound(a, 1) /= 1) error stop 1
    !$omp end single
    !$omp end parallel
    if (a(1) /= 1) error stop 2
  end subroutine
end program
