! A target region maps the character variables that no clause names, and copies those that one does.
! repair: target-copies
program main
  implicit none
  character(5) :: word, kept
  word = 'start'; kept = 'kept'
  call edit(word, kept)
  if (word /= 'Start' .or. kept /= 'kept') error stop 1
  print '(a)', 'ok'
contains
  subroutine edit(word, kept)
    character(*) :: word, kept
    character(3) :: own, copied
    character :: letter
    own = 'abc'; copied = 'xyz'; letter = 'a'
    !$omp target firstprivate(kept, &
    !$omp& copied)
    word(1:1) = 'S'; own(2:2) = copied(1:1); letter = kept(1:1)
    kept = 'lost'; copied = 'new'
    !$omp end target
    if (own /= 'axc' .or. copied /= 'xyz' .or. letter /= 'k') error stop 2
  end subroutine
end program
