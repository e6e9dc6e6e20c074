! A DO CONCURRENT can be the loop of a directive, or stand inside one.
program do_concurrent
  implicit none
  integer, parameter :: n = 5000, m = 7
  integer :: a(m, n), i, j
  a = 0
  !$acc parallel loop
  do concurrent(i=1:n, j=1:m)
    a(j, i) = a(j, i) + i
  end do
  !$acc parallel loop copy(a)
  do i = 1, n
    do concurrent(j=1:m)
      a(j, i) = a(j, i) + j
    end do
  end do
  !$acc kernels
  do concurrent(i=1:n)
    a(1, i) = -a(1, i)
  end do
  !$acc end kernels
  if (any(a(m, :) /= [(i + m, i=1, n)]) .or. any(a(1, :) /= [(-i - 1, i=1, n)])) error stop 1
  print '(a)', 'ok'
end program
