! A task copies the optional arguments that only an inner task uses, and absent ones stay absent.
! repair: data-sharing
module optionals
  implicit none
  integer, parameter :: rounds = 40
contains
  integer function total(number, assumed, fixed, text, heap, copy)
    integer, optional :: number, assumed(0:), fixed(2)
    character(*), optional :: text
    integer, optional, allocatable :: heap(:)
    integer, optional, value :: copy
    integer :: seen(rounds), i
    seen = 0
    !$omp taskgroup
    do i = 1, rounds
      if (present(number)) then
        number = i; assumed = [0, i]; fixed = i; text = achar(i); heap = [i]; copy = i
      end if
      !$omp task shared(seen)
      !$omp task shared(seen)
      if (present(number)) seen(i) = seen(i) + number
      if (present(assumed)) seen(i) = seen(i) + assumed(1)
      if (present(fixed)) seen(i) = seen(i) + fixed(2)
      if (present(text)) seen(i) = seen(i) + iachar(text(1:1))
      if (present(heap)) seen(i) = seen(i) + heap(1)
      if (present(copy)) seen(i) = seen(i) + copy
      if (present(number)) number = -1
      !$omp end task
      !$omp end task
    end do
    !$omp end taskgroup
    total = sum(seen)
  end function

  ! Here the tasks copy the copy that a thread has.
  integer function total_of_copies(number, assumed)
    integer, optional :: number, assumed(0:)
    integer :: seen(rounds), i
    seen = 0
    !$omp parallel firstprivate(number, assumed)
    !$omp single
    do i = 1, rounds
      if (present(number)) then
        number = i; assumed = [0, i]
      end if
      !$omp task
      !$omp task
      if (present(number)) seen(i) = seen(i) + number
      if (present(assumed)) seen(i) = seen(i) + assumed(1)
      !$omp end task
      !$omp end task
    end do
    !$omp end single
    !$omp end parallel
    total_of_copies = sum(seen)
  end function
end module

program main
  use optionals
  implicit none
  integer, parameter :: triangle = rounds*(rounds + 1)/2
  integer :: number, assumed(4), fixed(2)
  integer, allocatable :: heap(:)
  character(3) :: text
  !$omp parallel
  !$omp single
  if (total(number, assumed(::2), fixed, text, heap, 0) /= 6*triangle) error stop 1
  if (total() /= 0) error stop 2
  !$omp end single
  !$omp end parallel
  if (total_of_copies(number, assumed(::2)) /= 2*triangle) error stop 3
  if (total_of_copies() /= 0) error stop 4
  print '(a)', 'ok'
end program
