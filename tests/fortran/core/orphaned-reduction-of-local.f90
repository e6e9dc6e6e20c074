! In OpenMP 6.0 an orphaned loop that reduces into a local variable gives every thread the whole sum.
subroutine total(r)
  integer :: r, s, i
  s = 0
  !$omp do reduction(+:s)
  do i = 1, 100
    s = s + i
  end do
  r = s
end subroutine
program p
  implicit none
  integer :: r
  !$omp parallel private(r)
  call total(r)
  if (r /= 5050) error stop 1
  !$omp end parallel
  print '(a)', 'ok'
end program
