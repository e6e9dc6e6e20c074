! Directives inside a DO CONCURRENT see its indices, and one before it keeps its mask.
! repair: concurrent-loops
program acc_concurrent_holds_directives
  implicit none
  integer, parameter :: n = 60
  integer :: a(n, n), counts(0:2), i, j, dim, total
  a = 0; counts = 0; total = 0; j = -1
  !$acc parallel loop gang
  do concurrent(j=1:n, mod(j, 2) == 0)
    !$acc loop vector
    do i = 1, n
      a(i, j) = i + j
    end do
    !$acc atomic update
    counts(mod(j, 3)) = counts(mod(j, 3)) + 1
  end do
  if (any(counts /= 10) .or. j /= -1) error stop 1
  !$acc parallel
  !$acc loop gang(dim:1)
  do concurrent(dim=n - 1:1:-2)
    !$acc loop
    do concurrent(integer :: k = 1:n)
      a(k, dim) = k + dim
    end do
  end do
  !$acc end parallel
  !$acc data copy(a)
  do concurrent(j=1:n)
    !$acc parallel loop
    do i = 1, n
      a(i, j) = a(i, j) - j
    end do
  end do
  !$acc end data
  if (any(a /= spread([(i, i=1, n)], 2, n))) error stop 2
  !$acc parallel loop reduction(+: total)
  do concurrent(j=1:n, i=1:n, i > j)
    total = total + 1
  end do
  if (total /= n*(n - 1)/2) error stop 3
  print '(a)', 'ok'
end program
