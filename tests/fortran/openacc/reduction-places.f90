! A loop's reduction goes to a shared variable safely, and to a gang's own variable at the loop's end.
program reduction_places
  implicit none
  integer, parameter :: n = 30000
  integer :: total, other, mine, seen, i, j
  total = 3; other = 0
  !$acc parallel copy(total, other)
  !$acc loop gang reduction(+:total)
  do i = 1, n
    total = total + 1
  end do
  !$acc loop gang
  do i = 1, n
    !$acc loop vector reduction(+:total, other)
    do j = 1, 4
      total = total + 1
      other = other + j
    end do
  end do
  !$acc end parallel
  if (total /= 3 + 5*n .or. other /= 10*n) error stop 1

  seen = 0
  !$acc parallel private(mine) reduction(+:seen)
  mine = 0
  !$acc loop gang worker vector reduction(+:mine)
  do i = 1, n
    mine = mine + 2
  end do
  seen = seen + mine
  !$acc end parallel
  if (seen /= 2*n) error stop 2

  total = 1
  !$acc serial copy(total, other)
  !$acc loop gang reduction(+:total)
  do i = 1, n
    total = total + 1
  end do
  other = total
  !$acc end serial
  if (other /= n + 1) error stop 3
  print '(a)', 'ok'
end program
