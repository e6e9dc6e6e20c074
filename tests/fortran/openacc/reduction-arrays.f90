! Arrays of every kind, and sections of them, can be reduced. Nothing outside a section changes.
program reduction_arrays
  implicit none
  integer, parameter :: n = 60000
  integer :: fixed(4), shifted(0:5), grid(3, 4), wide(8), rows(50), i, j
  integer, allocatable :: grown(:)
  real, allocatable :: lowest(:, :)
  allocate (grown(-1:2), lowest(2, 2))
  fixed = 1; shifted = 1; grid = 1; grown = 1; wide = 1; lowest = -1e9; rows = 0
  !$acc parallel loop reduction(+:fixed, shifted(2:3), grid(2, 2:3), grown) reduction(max:lowest)
  do i = 1, n
    j = mod(i, 2)
    fixed(j + 1) = fixed(j + 1) + 1
    shifted(j + 2) = shifted(j + 2) + 1
    grid(2, j + 2) = grid(2, j + 2) + 1
    grown(j - 1) = grown(j - 1) + 1
    lowest(j + 1, 2) = max(lowest(j + 1, 2), -real(i))
  end do
  if (any(fixed /= 1 + n/2*[1, 1, 0, 0]) .or. any(grown /= fixed)) error stop 1
  if (any(shifted /= 1 + n/2*[0, 0, 1, 1, 0, 0])) error stop 2
  if (any(grid(2, :) /= 1 + n/2*[0, 1, 1, 0]) .or. sum(grid) /= n + 12) error stop 3
  if (any(lowest(:, 2) /= [-2, -1]) .or. any(lowest(:, 1) /= -1e9)) error stop 4

  call assumed_shape(wide(8:1:-2))
  if (any(wide /= 1 + n/2*[0, 0, 0, 0, 0, 1, 0, 1])) error stop 5
  call automatic(3)

  !$acc parallel loop gang copy(rows)
  do i = 1, 50
    rows(i) = i
    !$acc loop vector reduction(+:rows(i))
    do j = 1, 1000
      rows(i) = rows(i) + 1
    end do
  end do
  if (any(rows /= [(1000 + i, i=1, 50)])) error stop 7
  print '(a)', 'ok'
contains
  subroutine assumed_shape(a)
    integer :: a(0:), k
    !$acc parallel loop reduction(+:a)
    do k = 1, n
      a(mod(k, 2)) = a(mod(k, 2)) + 1
    end do
  end subroutine
  subroutine automatic(m)
    integer :: m, a(m), k
    a = 2
    !$acc parallel reduction(+:a)
    !$acc loop gang reduction(+:a)
    do k = 1, n
      a(mod(k, m) + 1) = a(mod(k, m) + 1) + 1
    end do
    !$acc end parallel
    if (any(a /= 2 + n/3)) error stop 6
  end subroutine
end program
