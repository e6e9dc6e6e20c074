! An absent string of assumed length stays absent in a copy.
! repair: absent-arguments
program main
  implicit none
  character(4) :: word = 'abcd'
  call copy(.false.)
  call copy(.true., word)
  if (word /= '9bcd') error stop 1
  print '(a)', 'ok'
contains
  subroutine copy(is_given, text)
    logical :: is_given
    character(*), optional :: text
    integer :: i
    !$omp task
    if (present(text) .neqv. is_given) error stop 2
    !$omp end task
    !$omp taskwait
    !$omp parallel do firstprivate(text) lastprivate(text)
    do i = 1, 9
      if (present(text) .neqv. is_given) error stop 3
      if (present(text)) text(1:1) = achar(48 + i)
    end do
  end subroutine
end program
