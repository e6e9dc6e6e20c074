! A `target` copies wide scalars and device pointers, and a deferred one may be met many times.
! repair: target-copies
! repair: deferred-targets
program main
  use iso_c_binding
  implicit none
  real(8), target :: sums(20), stored(20)
  real(8) :: values(50)
  integer, allocatable :: scratch(:)
  complex(8) :: wide
  type(c_ptr) :: place
  integer :: i
  allocate (scratch(3))
  !$omp parallel
  !$omp single
  do i = 1, 20
    values = i
    wide = i
    place = c_loc(stored(i))
    !$omp target nowait firstprivate(values) private(scratch) map(tofrom: sums) is_device_ptr(place)
    scratch = i
    sums(i) = sum(values) + sum(scratch) + real(wide)
    call put(place, i)
    !$omp end target
  end do
  !$omp end single
  !$omp end parallel
  if (any(sums /= [(54 * i, i=1, 20)]) .or. any(stored /= [(i, i=1, 20)])) error stop 1
  call store_to_copies(wide, place)
  print '(a)', 'ok'
contains
  subroutine put(place, number)
    type(c_ptr) :: place
    integer :: number
    real(8), pointer :: element
    call c_f_pointer(place, element)
    element = number
  end subroutine

  subroutine store_to_copies(wide, place)
    complex(8) :: wide
    type(c_ptr) :: place
    !$omp target is_device_ptr(place)
    wide = 0
    place = c_null_ptr
    !$omp end target
    if (wide /= 20 .or. .not. c_associated(place)) error stop 2
  end subroutine
end program
