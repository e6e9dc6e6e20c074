! The barrier of a `single` completes its tasks, which read its copies.
! repair: single-copies
module single_copy_types
  implicit none
  integer :: finalised = 0
  type holder
    integer, allocatable :: values(:)
  contains
    final :: count_one
  end type
contains
  subroutine count_one(it)
    type(holder), intent(inout) :: it
    if (allocated(it%values)) finalised = finalised + 1
  end subroutine

  subroutine add_later(values, total)
    integer, allocatable :: values(:)
    integer :: total
    !$omp task shared(values, total)
    if (allocated(values)) total = total + sum(values)
    !$omp end task
  end subroutine

  ! The copies are of optional arguments, and of an array whose size varies. A grandchild reads them.
  subroutine add_arguments(n, holders, total, given, absent)
    integer :: n, total, i
    type(holder) :: holders(n)
    integer, allocatable, optional :: given(:), absent(:)
    !$omp single firstprivate(holders, given, absent)
    total = 0
    i = 0
    do while (i < 100)
      i = i + 1
      if (present(absent)) stop 5
      !$omp task shared(holders, given, total)
      !$omp task shared(holders, given, total)
      if (allocated(given) .and. allocated(holders(n)%values)) then
        !$omp atomic
        total = total + given(1) + holders(n)%values(1)
      end if
      !$omp end task
      !$omp end task
    end do
    !$omp end single
  end subroutine

  ! flang's runtime frees this copy.
  subroutine add_polymorphic(it, total)
    class(holder), allocatable :: it
    integer :: total, i
    !$omp single private(it)
    total = 0
    it%values = [3]
    do i = 1, 100
      !$omp task shared(it, total)
      if (allocated(it)) then
        !$omp atomic
        total = total + it%values(1)
      end if
      !$omp end task
    end do
    !$omp end single
  end subroutine
end module

program main
  use single_copy_types
  implicit none
  integer, allocatable :: plain(:), unused(:)
  type(holder) :: one, pair(2)
  class(holder), allocatable :: any_kind
  integer :: sums(100), i, round
  allocate (plain(1000), source=2)
  one%values = [1, 2, 3]
  pair(2)%values = [10]
  !$omp parallel private(round) num_threads(3)
  do round = 1, 20
    !$omp single firstprivate(plain, one, pair) private(unused)
    sums = 0
    do i = 1, 100
      !$omp task shared(plain, one, pair) firstprivate(i)
      if (allocated(plain) .and. allocated(one%values) .and. allocated(pair(2)%values)) then
        sums(i) = sum(plain) + sum(one%values) + sum(pair(2)%values)
      end if
      !$omp end task
    end do
    if (allocated(unused)) stop 4
    !$omp end single
    if (any(sums /= 2016)) error stop 1
    if (finalised /= round) error stop 2
    !$omp barrier
    !$omp single firstprivate(plain)
    do i = 1, 100
      call add_later(plain, sums(i))
    end do
    !$omp end single
    if (any(sums /= 4016)) error stop 3
    !$omp barrier
    call add_arguments(2, pair, sums(1), plain)
    if (sums(1) /= 1200) error stop 6
    !$omp barrier
  end do
  !$omp end parallel
  allocate (any_kind)
  !$omp parallel num_threads(3)
  call add_polymorphic(any_kind, sums(1))
  !$omp end parallel
  if (sums(1) /= 300) error stop 7
  print '(a)', 'ok'
end program
