! A DO CONCURRENT in a compute region keeps its mask and what it says of locality.
program main
  implicit none
  integer :: a(6, 7), i, j, t, total
  a = 0; t = 5; total = 0
  !$acc kernels
  grid: do concurrent(integer :: j=1:7, i=1:6, &
                      i /= j) local_init(t)
    t = t + 1
    a(i, j) = t
  end do grid
  !$acc end kernels
  if (sum(a) /= 216 .or. t /= 5) error stop 1
  !$acc parallel loop reduction(+: total)
  do concurrent(j=1:7, i=1:6)
    t = a(i, j)
    total = total + t
  end do
  if (total /= 216) error stop 2
  print '(a)', 'ok'
end program
