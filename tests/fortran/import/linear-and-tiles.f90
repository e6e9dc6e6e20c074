! A linear variable may live in a module and step by a variable. Tiles cover a nest once.
module state
  integer(8) :: place
end module

program p
  use state
  implicit none
  integer :: i, j, step, seen(20), hits(7, 9)
  place = 3; step = 4; hits = 0
  !$omp parallel do linear(place: step) schedule(dynamic, 3)
  do i = 1, 20
    seen(i) = int(place)
    place = place + step
  end do
  if (any(seen /= [(4 * i - 1, i = 1, 20)]) .or. place /= 83) error stop 1
  !$omp tile sizes(2, 4)
  do i = 1, 7
    do j = 1, 9, 2
      hits(i, j) = hits(i, j) + 1
    end do
  end do
  !$omp unroll
  do i = 1, 7
    hits(i, :) = hits(i, :) * 3
  end do
  if (any(hits(:, 1::2) /= 3) .or. any(hits(:, 2::2) /= 0)) error stop 2
  print '(a)', 'ok'
end program
