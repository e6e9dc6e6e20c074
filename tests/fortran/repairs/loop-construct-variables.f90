! The variables of a loop construct are lastprivate, whatever it binds to, unless they are private.
! repair: loop-constructs kept-indices
program main
  implicit none
  integer :: a(10, 3), i, j, k
  integer(8) :: wide
  i = -5; j = -5; k = -5
  !$omp parallel shared(i, j)
  !$omp loop collapse(2)
  do j = 1, 3
    do i = 10, 1, -1
      a(i, j) = i
    end do
  end do
  !$omp end parallel
  if (i /= 0 .or. j /= 4 .or. sum(a) /= 165) error stop 1
  !$omp teams loop shared(wide)
  do wide = 1, 10, 4
    a(wide, 1) = 0
  end do
  if (wide /= 13 .or. sum(a) /= 150) error stop 2
  !$omp teams loop private(k)
  do k = 1, 10
    a(k, 2) = 0
  end do
  !$omp parallel do ! not a loop construct
  do k = 1, 10
    a(k, 3) = 0
  end do
  if (k /= -5 .or. sum(a) /= 40) error stop 3
  print '(a)', 'ok'
end program
