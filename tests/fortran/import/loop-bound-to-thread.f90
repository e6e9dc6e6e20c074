! The variable of a loop directive is lastprivate, and its body may start a team.
! repair: thread-loops
program p
  implicit none
  integer :: i, a(6)
  a = 0
  !$omp loop bind(thread)
  do i = 1, 6
    a(i) = i
  end do
  if (i /= 7) error stop 1
  !$omp loop bind(thread)
  do i = 6, 2, -2
    !$omp parallel
    !$omp single
    a(i) = -a(i)
    !$omp end single
    !$omp end parallel
  end do
  if (i /= 0 .or. sum(a) /= -3) error stop 2
  print '(a)', 'ok'
end program
