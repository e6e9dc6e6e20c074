! A workshare may have copies, pointers that overlap, strings, a critical section, or nothing at all.
program main
  implicit none
  integer, parameter :: n=2000
  integer :: i, j, s, x
  real :: w(n), v(n)
  real, pointer :: p(:)
  real, target :: tg(n)
  character(4) :: names(3)
  s = 0; tg = [(i,i=1,n)]; p => tg(n:1:-1); x = 3
  !$omp parallel workshare private(j) reduction(+:s)
  tg = p
  names = 'ab'
  w = real([(j, j=1,n)])
  v = w*x + maxval(w)
  !$omp critical
  v = v + 1
  !$omp end critical
  !$omp end parallel workshare
  if (tg(1)/=n .or. any(v /= [(3*i+n+1,i=1,n)]) .or. names(3)/='ab') error stop 1
  !$omp parallel
  !$omp workshare
  !$omp end workshare
  !$omp end parallel
  print '(a)','ok'
end
