! The indices of nested implied loops in input and output lists are private to a team or a task.
! repair: implied-loops
program main
  implicit none
  integer :: grid(2, 3), back(2, 3), i, j, k, status
  character(6) :: text
  grid = reshape([1, 2, 3, 4, 5, 6], [2, 3]); j = -1; k = -2
  !$omp parallel do private(text, back, status)
  do i = 1, 3000
    write (text, '(6i1)') ((grid(j, k), j=1, 2), k=1, 3)
    read (text, '(6i1)', iostat=status) ((back(j, k), j=1, 2), k=1, 3)
    if (status /= 0 .or. any(back /= grid)) error stop 1
  end do
  !$omp task default(shared)
  write (text, '(3i1)') (grid(1, k), k=1, 3)
  !$omp end task
  !$omp taskwait
  if (j /= -1 .or. k /= -2 .or. text /= '135') error stop 2
  print '(a)', 'ok'
end program
