! The copies of `single`, `sections` and `teams` have the lower bounds of their originals.
! repair: lost-bounds
module bounded
  implicit none
contains
  elemental subroutine double(x)
    integer, intent(inout) :: x
    x = 2 * x
  end subroutine

  subroutine assumed(a, absent)
    integer :: a(0:, -2:), scale
    integer, optional :: absent(5:)
    integer, allocatable :: other(:, :)
    !$omp sections firstprivate(a, absent) lastprivate(a, scale)
    scale = 1
    if (a(0, -2) /= 1 .or. any(a(:, -1) /= [4, 5, 6]) .or. present(absent)) error stop 1
    if (any(a(1:2, -2) /= [2, 3]) .or. any(a(::2, -1) /= [4, 6])) error stop 2
    if (any(a([2, 0], -1) /= [6, 4])) error stop 3
    a = a + 1
    call double(a)
    where (a > 12) a = 0
    other = a
    if (any(lbound(other) /= [0, -2])) error stop 4
    !$omp end sections
  end subroutine

  subroutine offloaded(n, weights, total)
    integer :: n, weights(-1:n), fixed(0:2), total, i
    fixed = [10, 20, 30]
    total = 0
    !$omp target teams firstprivate(weights, fixed) reduction(+:total) num_teams(2)
    !$omp distribute parallel do reduction(+:total) firstprivate(fixed)
    do i = -1, 1
      total = total + weights(i) * fixed(i + 1)
    end do
    !$omp end target teams
  end subroutine
end module

program main
  use bounded
  implicit none
  integer :: a(3, 2), own(0:9), total, i
  a = reshape([(i, i=1, 6)], [3, 2])
  call offloaded(4, a, total)
  if (total /= 140) error stop 5
  !$omp parallel private(own)
  call assumed(a)
  !$omp single private(own)
  own(:) = [(i, i=1, 10)]
  do i = lbound(own, 1), ubound(own, 1)
    if (own(i) /= i + 1) error stop 6
  end do
  !$omp end single
  !$omp end parallel
  if (any(a /= reshape([4, 6, 8, 10, 12, 0], [3, 2]))) error stop 7
  print '(a)', 'ok'
end program
