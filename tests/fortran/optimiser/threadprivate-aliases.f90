! A threadprivate variable is still one with whatever points to it.
module own_data
  implicit none
  integer, target :: work(8)
  integer :: pair(2)
  !$omp threadprivate(work, pair)
contains
  integer function through_pointer(p, n) result(total)
    integer, pointer, intent(in) :: p(:)
    integer, intent(in) :: n
    integer :: i
    total = 0
    do i = 1, n
      work(1) = i
      p(1) = p(1) + 1
      total = total + work(1)
    end do
  end function through_pointer

  integer function through_target(t, n) result(total)
    integer, target, intent(inout) :: t(:)
    integer, intent(in) :: n
    integer :: i
    total = 0
    do i = 1, n
      work(2) = i
      total = total + t(2)
    end do
  end function through_target

  integer function through_association(n) result(total)
    integer, intent(in) :: n
    integer :: i
    total = 0
    associate (alias => pair(2:2))
      do i = 1, n
        pair(2) = i
        total = total + alias(1)
      end do
    end associate
  end function through_association
end module own_data

program threadprivate_aliases
  use own_data
  implicit none
  integer, pointer :: p(:)
  integer :: n
  n = 100 + command_argument_count()
  !$omp parallel private(p)
  p => work
  if (through_pointer(p, n) /= 5150) error stop 1
  if (through_target(work, n) /= 5050) error stop 2
  if (through_association(n) /= 5050) error stop 3
  !$omp end parallel
  print '(a)', 'ok'
end program threadprivate_aliases
