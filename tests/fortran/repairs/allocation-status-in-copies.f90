! `copyprivate` and `lastprivate` copy whether a variable is allocated, and the length of a string.
! repair: allocatable-copies
program main
  implicit none
  integer, allocatable :: array(:), scalar
  character(:), allocatable :: text, lines(:)
  integer :: i

  !$omp parallel private(array, text, lines)
  array = [1]
  !$omp single
  deallocate (array)
  text = 'hello'; lines = ['ab', 'cd']
  !$omp end single copyprivate(array, text, lines)
  if (allocated(array) .or. len(text) /= 5 .or. text /= 'hello') error stop 1
  if (len(lines) /= 2 .or. lines(2) /= 'cd') error stop 2
  !$omp end parallel

  !$omp parallel do lastprivate(array, scalar)
  do i = 1, 9
    array = [i]; scalar = i
    deallocate (array, scalar)
  end do
  if (allocated(array) .or. allocated(scalar)) error stop 3

  array = [0, 0]; scalar = 0
  !$omp parallel do lastprivate(array, scalar)
  do i = 1, 9
    array = i; scalar = i
  end do
  if (any(array /= 9) .or. scalar /= 9) error stop 4
  print '(a)', 'ok'
end program
