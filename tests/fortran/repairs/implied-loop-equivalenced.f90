! The index of an implied loop is private even if it is equivalenced or volatile.
! repair: implied-loops
program main
  implicit none
  integer :: i, j, alias
  integer, volatile :: k
  character(6) :: text
  equivalence (j, alias)
  j = -1; k = -2
  !$omp parallel do private(text)
  do i = 1, 3000
    write (text, '(6i1)') ((j*k, j=1, 2), k=1, 3)
    if (text /= '122436') error stop 1
  end do
  if (alias /= -1 .or. k /= -2) error stop 2
  print '(a)', 'ok'
end program
