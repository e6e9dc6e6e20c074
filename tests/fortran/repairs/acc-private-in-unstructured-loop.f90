! A loop that flang writes as branches may have copies of any kind, and bounds that use them.
! repair: unstructured-loops
program acc_private_in_unstructured_loop
  implicit none
  real :: given(2:4)
  call check(50, 3, given)
  call check(50, 3, given, given)
  print '(a)', 'ok'
contains
  subroutine check(n, m, assumed, maybe)
    integer, intent(in) :: n, m
    real :: assumed(2:)
    real, optional :: maybe(m)
    real :: sums(n), automatic(m), shifted(-1:m, 2), totals(m)
    real, allocatable :: held(:)
    integer :: j, l, step
    allocate (held(n))
    sums = 0; totals = 0; step = 1
    !$acc parallel loop private(automatic, shifted, assumed, maybe) reduction(+: totals)
    do j = 1, twice(n)/2, step
      automatic = [(l*j, l=1, m)]
      shifted(-1, 2) = j
      assumed(2) = j
      if (present(maybe)) maybe(1) = j
      do while (sums(j) < 1)
        sums(j) = sum(automatic) + shifted(-1, 2) + assumed(2)
      end do
      totals(2) = totals(2) + 1
    end do
    if (any(sums /= [(8*j, j=1, n)]) .or. totals(2) /= n) error stop 1
    !$acc parallel loop private(held, automatic(1:2))
    do j = 1, size(held)
      held(1) = j
      automatic(2) = j
      do while (sums(j) > 0)
        sums(j) = sums(j) - 5*held(1) - 5*automatic(2)
      end do
    end do
    if (any(sums /= [(-2*j, j=1, n)])) error stop 2
  end subroutine

  pure integer function twice(k)
    !$acc routine seq
    integer, intent(in) :: k
    twice = 2*k
  end function
end program
