! Each kind of Fortran variable gets a copy of its own, in a team and in a task.
program p
  implicit none
  type box
    integer :: tag = 7
    real, allocatable :: items(:)
  end type
  integer :: bad
  bad = 0
  call check('hello', 3)
  if (bad /= 0) error stop 1
  print '(a)', 'ok'
contains
  subroutine check(text, n)
    character(*) :: text
    integer :: n, small(2:4), large(9000), automatic(n)
    character(3) :: words(2)
    integer, allocatable :: heap(:)
    type(box) :: b
    small = [1, 2, 3]; large = 4; automatic = 5; words = ['abc', 'def']; heap = [6, 6]
    b%items = [8.0]
    !$omp parallel firstprivate(text, small, large, automatic, words, heap, b) reduction(+: bad)
    if (text /= 'hello' .or. small(4) /= 3 .or. large(9000) /= 4 .or. automatic(n) /= 5) bad = 1
    if (words(2) /= 'def' .or. any(heap /= 6) .or. b%tag /= 7 .or. b%items(1) /= 8) bad = 1
    text = 'there'; small = -1; large = -1; automatic = -1; words = 'x'; heap = [0]; b%items = 0
    !$omp task firstprivate(text, small, large, automatic, heap)
    if (text /= 'there' .or. any(small /= -1) .or. any(large /= -1)) error stop 2
    if (any(automatic /= -1) .or. size(heap) /= 1) error stop 3
    !$omp end task
    text = ''; small = 0; large = 0; automatic = 0; heap = [1, 2, 3]
    !$omp single
    text = 'once'; small = 9
    !$omp end single copyprivate(text, small)
    if (text /= 'once' .or. any(small /= 9)) bad = 1
    !$omp end parallel
    if (small(2) /= 1 .or. any(large /= 4) .or. any(heap /= 6) .or. b%items(1) /= 8) error stop 4
  end subroutine
end program
