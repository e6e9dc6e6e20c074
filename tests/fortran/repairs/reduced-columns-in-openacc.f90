! A section that is spelt like one of several reduced parts goes to the copy of that part.
! repair: array-parts
program main
  implicit none
  integer :: grid(3, 2), i
  grid = 0
  !$acc parallel loop reduction(+:grid(:, 1), grid(:, 2))
  do i = 1, 1000
    grid(:, 1) = grid(:, 1) + 1
    grid(:, 2) = grid(:, 2) + 2
  end do
  if (any(grid(:, 1) /= 1000) .or. any(grid(:, 2) /= 2000)) error stop 1
  print '(a)', 'ok'
end program
