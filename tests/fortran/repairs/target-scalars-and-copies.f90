! A `target` copies wide scalars and device pointers, and a deferred one may be met many times.
! repair: target-copies
! repair: deferred-targets
module on_device
  implicit none
  complex(8) :: resident = 0
  !$omp declare target(resident)
end module

program main
  use on_device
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
  call store_to_originals
  print '(a)', 'ok'
contains
  subroutine put(place, number)
    type(c_ptr) :: place
    integer :: number
    real(8), pointer :: element
    call c_f_pointer(place, element)
    element = number
  end subroutine

  subroutine store_to_originals(absent)
    type(c_ptr), optional :: absent
    integer :: mapped, in_block
    common /block/ in_block
    !$omp declare target(/block/)
    mapped = 0
    in_block = 0
    !$omp target
    in_block = 9
    !$omp end target
    !$omp target update from(in_block)
    if (in_block /= 9) error stop 4
    !$omp target is_device_ptr(absent)
    if (.not. present(absent)) resident = 7
    !$omp end target
    !$omp target data map(tofrom: mapped)
    !$omp target defaultmap(to: scalar)
    mapped = 8
    !$omp end target
    !$omp end target data
    !$omp target update from(resident)
    if (resident /= 7 .or. mapped /= 8) error stop 3
  end subroutine

  subroutine store_to_copies(wide, place)
    complex(8) :: wide
    type(c_ptr) :: place
    complex(8) :: wide_in_block
    common /plain/ wide_in_block
    wide_in_block = 1
    !$omp target defaultmap(default)
    wide_in_block = 2
    !$omp end target
    if (wide_in_block /= 1) error stop 5
    !$omp target is_device_ptr(place)
    wide = 0
    place = c_null_ptr
    !$omp end target
    if (wide /= 20 .or. .not. c_associated(place)) error stop 2
  end subroutine
end program
