! The index of a DO CONCURRENT or FORALL has the type that its header states, whatever its namesake
! outside is, and leaves that alone.
! repair: concurrent-loops
program do_concurrent_index_kinds
  use iso_fortran_env, only: int64
  implicit none
  integer, parameter :: n = 300
  integer :: a(n), i, row
  integer(8) :: wide
  integer(1) :: small
  real :: x
  i = 5; wide = 6; small = 8; x = 9
  !$acc parallel loop
  do concurrent(integer(selected_int_kind(9)) :: small = 1:n)
    a(small) = small
  end do
  !$acc kernels
  do concurrent(integer(2*kind(small)) :: small = 1:n)
    a(small) = a(small) + small*kind(small)
  end do
  do concurrent(i=1:n)
    a(i) = a(i) + i
  end do
  forall (integer(int64) :: small = 1:n) a(small) = a(small) + small
  row = i + small
  !$acc end kernels
  if (row /= 13) error stop 1
  !$acc serial
  do concurrent(integer :: wide = 1:n)
    a(wide) = a(wide) + default_only(wide)
  end do
  named: forall (integer :: small = 1:n, small > 0)
    a(small) = a(small) + small
  end forall named
  !$acc end serial
  !$acc data copy(a)
  do concurrent(integer :: small = 1:n)
    a(small) = a(small) + small
  end do
  if (i == 5) forall (integer :: small = 1:n) a(small) = a(small) + small
  !$acc end data
  !$acc parallel loop
  do concurrent(integer :: x = 1:n)
    a(x) = a(x) + x/2*2 + mod(x, 2)
  end do
  !$acc end parallel loop
  !$acc kernels loop
  do concurrent(wide=2_8**40 + 1:2_8**40 + n, small=1:1)
    a(wide - 2_8**40) = a(wide - 2_8**40) + kind(wide) + kind(small)
  end do
  if (any(a /= [(10*row + 9, row=1, n)])) error stop 2
  if (i /= 5 .or. wide /= 6 .or. small /= 8 .or. x /= 9) error stop 3
  print '(a)', 'ok'
contains
  pure integer function default_only(k)
    !$acc routine seq
    integer, intent(in) :: k
    default_only = k
  end function
end program
