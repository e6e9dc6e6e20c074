! kernels runs its parts in order and its scalar code once. A loop that is not independent stays
! in order whatever its clauses say, and one that is marked so is shared.
program kernels
  use omp_lib
  implicit none
  integer, parameter :: n = 200000
  integer :: a(n), b(n), who(n), runs, carried, t, total, i
  runs = 0; carried = 0; total = 0
  !$acc kernels
  runs = runs + 1
  a = 1
  !$acc loop auto gang vector
  do i = 2, n
    a(i) = a(i - 1) + 1
  end do
  do i = 1, n
    b(i) = a(n + 1 - i)
  end do
  do i = 1, n
    a(i) = carried
    carried = b(i)
  end do
  !$acc loop independent reduction(+:total)
  do i = 1, n
    t = 2*i
    who(i) = omp_get_thread_num()
    total = total + a(i) - b(i) + t - 2*i
  end do
  !$acc end kernels
  if (runs /= 1 .or. carried /= 1 .or. t /= 2*n) error stop 1
  if (any(b /= [(n + 1 - i, i=1, n)]) .or. any(a(2:) /= b(:n - 1)) .or. total /= -1) error stop 2
  if (maxval(who) /= omp_get_max_threads() - 1) error stop 3

  !$acc kernels loop independent gang(2)
  do i = 1, n
    who(i) = omp_get_thread_num()
  end do
  if (maxval(who) /= min(2, omp_get_max_threads()) - 1) error stop 4
  !$acc kernels loop independent if(runs == 0)
  do i = 1, n
    who(i) = omp_get_thread_num()
  end do
  if (any(who /= 0)) error stop 5
  print '(a)', 'ok'
end program
