! Quicksort by tasks, with the usual hand-written cut-off for short ranges.
module sorting
  implicit none
  integer, parameter :: shortest_task = 1000
contains
  ! Leaves no key up to `split` greater than any key after it.
  subroutine partition(keys, first, last, split)
    integer, intent(inout) :: keys(*)
    integer, intent(in) :: first, last
    integer, intent(out) :: split
    integer :: pivot, left, held
    pivot = keys((first + last)/2)
    left = first
    split = last
    do
      do while (keys(left) < pivot)
        left = left + 1
      end do
      do while (keys(split) > pivot)
        split = split - 1
      end do
      if (left >= split) return
      held = keys(left)
      keys(left) = keys(split)
      keys(split) = held
      left = left + 1
      split = split - 1
    end do
  end subroutine partition

  recursive subroutine sort(n, keys, first, last)
    integer, intent(in) :: n, first, last
    integer, intent(inout) :: keys(n)
    integer :: split
    if (first >= last) return
    call partition(keys, first, last, split)
    if (last - first < shortest_task) then
      call sort(n, keys, first, split)
      call sort(n, keys, split + 1, last)
    else
      !$omp task shared(keys)
      call sort(n, keys, first, split)
      !$omp end task
      !$omp task shared(keys)
      call sort(n, keys, split + 1, last)
      !$omp end task
      !$omp taskwait
    end if
  end subroutine sort
end module sorting

program quicksort
  use sorting
  implicit none
  integer, allocatable :: keys(:)
  integer(8) :: state, total
  integer :: n, i
  n = 6000000 + command_argument_count()  ! keeps the size unknown at compile time
  allocate(keys(n))
  state = 1
  total = 0
  do i = 1, n
    state = mod(48271*state, 2147483647_8)
    keys(i) = int(state)
    total = total + state
  end do
  !$omp parallel
  !$omp single
  call sort(n, keys, 1, n)
  !$omp end single
  !$omp end parallel
  if (any(keys(2:) < keys(:n-1))) error stop 'out of order'
  if (sum(int(keys, 8)) /= total) error stop 'keys were lost'
  print '(a)', 'ok'
end program quicksort
