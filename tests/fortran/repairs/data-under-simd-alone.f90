! A DATA statement keeps its values in a construct that -fopenmp-simd ignores.
! flags: -fopenmp-simd
program main
  implicit none
  integer :: i, results(8), weights(2)
  !$omp parallel do
  do i = 1, 8
    data weights /3, 4/
    results(i) = weights(2)
  end do
  if (any(results /= 4)) error stop 1
  print '(a)', 'ok'
end program
