! A section may span several reduced parts, and `default` does not apply to their array.
! repair: data-sharing
program main
  implicit none
  integer :: a(6), grid(3, 2), i
  a = 0
  !$omp parallel do reduction(+:a(1), a(2), a(3))
  do i = 1, 300000
    a(1:3) = a(1:3) + mod(i, 2)
  end do
  if (any(a /= [150000, 150000, 150000, 0, 0, 0])) error stop 1
  !$omp parallel do default(private) reduction(+:a(5))
  do i = 1, 10
    a(5) = a(5) + 1
  end do
  !$omp parallel default(firstprivate) reduction(+:a(5:6)) num_threads(1)
  a(6) = a(6) + 3
  !$omp end parallel
  if (any(a(4:) /= [0, 10, 3])) error stop 2
  grid = 0
  !$omp parallel do reduction(+:grid(:, 1), grid(1, 2), grid(2, 2), grid(3, 2))
  do i = 1, 300000
    grid(:, 2) = grid(:, 2) + 1
  end do
  if (any(grid(:, 1) /= 0) .or. any(grid(:, 2) /= 300000)) error stop 3
  print '(a)', 'ok'
end program
