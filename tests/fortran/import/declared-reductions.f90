! A user's reduction runs the user's steps, and the maximum of infinities is infinite.
program p
  use ieee_arithmetic
  implicit none
  type span
    integer :: low, high
  end type
  !$omp declare reduction(widen: span: omp_out = span(min(omp_out%low, omp_in%low), &
  !$omp& max(omp_out%high, omp_in%high))) initializer(omp_priv = span(99, -99))
  !$omp declare reduction(biased: integer: omp_out = omp_out + omp_in - 1) initializer(omp_priv = 1)
  type(span) :: s
  integer :: i, n
  real :: top
  s = span(5, 5); n = 10; top = ieee_value(top, ieee_negative_inf)
  !$omp parallel do reduction(widen: s) reduction(biased: n) reduction(max: top)
  do i = 1, 20
    s = span(min(s%low, i), max(s%high, i))
    n = n + 2
    top = max(top, ieee_value(top, ieee_negative_inf))
  end do
  if (s%low /= 1 .or. s%high /= 20 .or. n /= 50 .or. ieee_is_finite(top)) error stop 1
  print '(a)', 'ok'
end program
