! Each private copy is finalised once, at the end of its region.
! repair: final-procedures
module finalised_types
  implicit none
  integer :: total = 0
  type counted
    integer :: weight = 0
  contains
    final :: finish
  end type
contains
  impure elemental subroutine finish(it)
    type(counted), intent(inout) :: it
    !$omp atomic
    total = total + it%weight
  end subroutine
end module

program main
  use finalised_types
  implicit none
  type(counted) :: one, several(2)
  type(counted), allocatable :: owned, unallocated
  allocate (owned)
  !$omp parallel num_threads(3) private(one, several, owned, unallocated)
  one%weight = 1; several%weight = 10; owned%weight = 100
  !$omp end parallel
  if (total /= 3*121) error stop 1
  print '(a)', 'ok'
end program
