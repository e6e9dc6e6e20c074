! A declared reduction applies to each element of an array.
program udr_on_array
  implicit none
  !$omp declare reduction(peak : integer : omp_out = max(omp_out, omp_in)) initializer(omp_priv = -999)
  integer :: best(4), i
  best = -50
  !$omp parallel do reduction(peak : best)
  do i = 1, 40
    best(mod(i, 4) + 1) = max(best(mod(i, 4) + 1), i)
  end do
  if (any(best /= [40, 37, 38, 39])) error stop 1
  print '(a)', 'ok'
end program
