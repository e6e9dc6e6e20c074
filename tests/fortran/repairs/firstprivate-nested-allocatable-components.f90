! Firstprivate copies the allocatable parts of an array component, and keeps the others unallocated.
program firstprivate_nested_allocatable_components
  implicit none
  type shelf
    integer, allocatable :: load
  end type
  type rack
    type(shelf) :: level(3)
  end type
  call inspect()
  print '(a)', 'ok'
contains
  subroutine inspect()
    type(rack) :: store
    allocate (store%level(2)%load, source=12)
    !$omp parallel firstprivate(store)
    if (allocated(store%level(1)%load) .or. allocated(store%level(3)%load)) error stop 1
    if (store%level(2)%load /= 12) error stop 2
    store%level(2)%load = -1
    !$omp end parallel
    if (store%level(2)%load /= 12) error stop 3
  end subroutine
end program
