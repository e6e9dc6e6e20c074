! A routine may RETURN from inside a loop that has a loop directive.
! repair: acc-returns
module searches
  implicit none
contains
  integer function place_of(x, list, n)
    !$acc routine seq
    integer, intent(in) :: x, n, list(n)
    integer :: k
    place_of = 0
    !$acc loop seq
    do k = 1, n
      if (list(k) /= x) cycle
      place_of = k
      return
    end do
  end function
end module
program acc_routine_returns_from_loop
  use searches
  implicit none
  integer :: list(20), places(20), i
  list = [(21 - i, i=1, 20)]
  !$acc parallel loop
  do i = 1, 20
    places(i) = place_of(i, list, 20)
  end do
  if (any(places /= list)) error stop 1
  print '(a)', 'ok'
end program
