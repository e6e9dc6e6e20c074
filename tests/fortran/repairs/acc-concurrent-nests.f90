! A DO CONCURRENT keeps its meaning in collapsed nests, and with names, labels and CYCLE.
program acc_concurrent_nests
  implicit none
  integer, parameter :: n = 12, two = 2
  integer :: a(n, n, n), i, j, k, limits(2)
  a = 0
  !$acc parallel loop collapse(2)
  do k = 1, n
    do concurrent(j=1:n, i=1:n)
      a(i, j, k) = a(i, j, k) + 1
    end do
  end do
  !$acc parallel loop collapse(two)
  do concurrent(k=1:n)
    do concurrent(j=1:n)
      do concurrent(i=1:n)
        a(i, j, k) = a(i, j, k) + 1
      end do
    end do
  end do
  !$acc parallel loop tile(4, 4)
  do concurrent(k=1:n, j=1:n)
    a(:, j, k) = a(:, j, k) + 1
  end do
  if (any(a /= 3)) error stop 1
  !$acc kernels
  outer: do concurrent(k=1:n, j=1:n, j /= 2)
    do i = 1, n
      if (i > k) cycle outer
      a(i, j, k) = 4
    end do
  end do outer
  !$acc end kernels
  if (count(a == 4) /= (n - 1)*n*(n + 1)/2) error stop 2
  !$acc serial
  if (a(1, 1, 1) == 4) go to 10
  a = -1000
10 do 20, concurrent(k=1:n, j=1:n)
    if (j == k) go to 20
    a(:, j, k) = 5
20 continue
  !$acc end serial
  if (count(a == 5) /= n*n*(n - 1) .or. any(a < 0)) error stop 3
  ! The bounds are evaluated once.
  limits = [3, 4]
  !$acc serial
  do concurrent(k=1:2, j=1:limits(1)); a(1, j, k) = 6; if (j + k == 2) limits(1) = 1; end do
  !$acc end serial
  if (count(a == 6) /= 6) error stop 4
  print '(a)', 'ok'
end program
