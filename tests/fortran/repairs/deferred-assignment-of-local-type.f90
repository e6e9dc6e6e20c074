! A polymorphic variable may be copied though no type implements its deferred assignment.
program deferred_assignment_of_local_type
  implicit none
  type, abstract :: shape
  contains
    procedure(same), deferred :: assign
    generic :: assignment(=) => assign
  end type
  abstract interface
    subroutine set(to, from)
      import
      class(shape), intent(inout) :: to
      class(shape) from
      intent(in) from
    end subroutine
  end interface
  procedure(set) :: same
  class(shape), allocatable, save :: held
  !$omp threadprivate(held)
  !$omp parallel
  !$omp single
  !$omp end single copyprivate(held)
  if (allocated(held)) error stop 1
  !$omp end parallel
  print '(a)', 'ok'
end program
