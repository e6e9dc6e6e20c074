! Both phases of a scan see the loop variable, and may branch.
program p
  implicit none
  integer :: i, run, pre(30)
  run = 5
  !$omp parallel do simd reduction(inscan, +: run) lastprivate(i)
  do i = 1, 30
    if (i > 0) pre(i) = run
    !$omp scan exclusive(run)
    if (mod(i, 2) == 1) run = run + i
  end do
  if (any(pre /= [(5 + (i / 2)**2, i = 1, 30)]) .or. run /= 230 .or. i /= 31) error stop 1
  print '(a)', 'ok'
end program
