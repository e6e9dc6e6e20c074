subroutine twice(a, t)
  real(8) :: a, t
  t = 2 * a
end subroutine

subroutine halt_on_overflow(kernel, r, a, n)
  use, intrinsic :: ieee_exceptions
  integer :: n
  real(8) :: r(n), a(n)
  external :: kernel
  if (ieee_support_halting(ieee_overflow)) call ieee_set_halting_mode(ieee_overflow, .true.)
  call kernel(r, a, n)
end subroutine
