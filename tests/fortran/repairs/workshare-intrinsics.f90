! Intrinsics that flang expands into loops with a temporary give the serial result in a workshare.
! repair: array-assignments
program main
  implicit none
  integer, parameter :: n = 20000, m = 100
  integer :: i, x(n), y(n), z(n), a(m, m), b(m, m), c(m, m), sums(m), at(2), first(m)
  x = [(i, i=1, n)]
  y = x; z = x
  a = reshape(mod(x(:m*m), 5), [m, m]); a(7, 9) = 50
  !$omp parallel workshare
  y = cshift(y, 1)
  z = eoshift(z, 1) + 1
  at = maxloc(a)
  first = maxloc(a(:, 9), 1) + sum(a)
  sums = sum(a, 2)
  b = transpose(a)
  c = matmul(a, b)
  !$omp end parallel workshare
  if (any(y /= cshift(x, 1))) error stop 1
  if (any(z /= eoshift(x, 1) + 1)) error stop 2
  if (any(at /= [7, 9])) error stop 3
  if (any(first /= 7 + sum(a))) error stop 4
  if (any(sums /= sum(a, 2))) error stop 5
  if (any(c /= matmul(a, transpose(a)))) error stop 6
  print '(a)', 'ok'
end program
