! flags: -fopenmp-version=45
! Before OpenMP 5.0 the variable of a simd loop is linear, and it still ends past the last index.
program p
  implicit none
  integer :: i, a(20)
  a = 0
  !$omp simd
  do i = 3, 18, 4
    a(i) = i
  end do
  if (sum(a) /= 36 .or. i /= 19) error stop 1
  !$omp parallel do simd
  do i = 20, 1, -2
    a(i) = 1
  end do
  if (sum(a) /= 46 .or. i /= 0) error stop 2
  print '(a)', 'ok'
end program
