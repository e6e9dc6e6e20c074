! Every reduction operator starts from its identity, and all gangs take part in it.
program operators
  use omp_lib
  implicit none
  integer, parameter :: n = 200000
  integer :: i, last_thread, isum, imax, imin, band, bor, bxor
  integer(1) :: tiny
  real :: rmax, rmin, tops(3)
  real(8) :: product
  complex(8) :: zsum, zproduct, turns(2)
  logical :: all_of, any_of, same, differ
  last_thread = 0; isum = 5; imax = -huge(1); imin = huge(1); band = -1; bor = 0; bxor = 8; tiny = -100
  rmax = -1e30; rmin = 1e30; tops = -1e30; product = 3; zsum = (1, 1); zproduct = (2, 0); turns = 1
  all_of = .true.; any_of = .false.; same = .true.; differ = .false.
  !$acc parallel loop reduction(max:last_thread, imax, tiny, rmax, tops) reduction(min:imin, rmin) &
  !$acc reduction(+:isum, zsum) reduction(*:product, zproduct, turns) reduction(iand:band) &
  !$acc reduction(ior:bor) reduction(ieor:bxor) reduction(.and.:all_of) reduction(.or.:any_of) &
  !$acc reduction(.eqv.:same) reduction(.neqv.:differ)
  do i = 1, n
    last_thread = max(last_thread, omp_get_thread_num())
    isum = isum + 1
    imax = max(imax, -i); imin = min(imin, i + 6); tiny = max(tiny, int(-2 - mod(i, 9), 1))
    rmax = max(rmax, -real(i)); rmin = min(rmin, real(i))
    tops(mod(i, 3) + 1) = max(tops(mod(i, 3) + 1), -real(i))
    if (mod(i, n/10) == 0) product = product*2
    zsum = zsum + (1, -1)
    if (i > 1) zproduct = zproduct*(0, 1)
    turns(2) = turns(2)*(0, -1)
    band = iand(band, not(ishft(1, mod(i, 4)))); bor = ior(bor, ishft(1, mod(i, 5))); bxor = ieor(bxor, i)
    all_of = all_of .and. i /= n; any_of = any_of .or. i == n
    same = same .eqv. i /= 7; differ = differ .neqv. i > 1
  end do
  if (last_thread /= omp_get_max_threads() - 1) error stop 1
  if (isum /= n + 5 .or. imax /= -1 .or. imin /= 7 .or. tiny /= -2) error stop 2
  if (rmax /= -1 .or. rmin /= 1 .or. any(tops /= [-3, -1, -2])) error stop 3
  if (product /= 3072 .or. zsum /= cmplx(n + 1, 1 - n, 8)) error stop 4
  if (zproduct /= (0, -2) .or. any(turns /= 1)) error stop 5
  if (band /= -16 .or. bor /= 31 .or. bxor /= ieor(8, n)) error stop 6
  if (all_of .or. .not. any_of .or. same .or. .not. differ) error stop 7
  print '(a)', 'ok'
end program
