! A declared reduction applies to arrays of any shape and type, and to allocatables.
! repair: declared-reductions
program main
  implicit none
  type pair
    integer :: low, high
  end type
  !$omp declare reduction(total : integer : omp_out = omp_out + omp_in) initializer(omp_priv = 0)
  !$omp declare reduction(span : pair : omp_out = pair(min(omp_out%low, omp_in%low), &
  !$omp& max(omp_out%high, omp_in%high))) initializer(omp_priv = pair(999, -999))
  type(pair) :: ranges(2)
  integer, allocatable :: grid(:, :), one
  integer :: wide(6), i
  allocate (grid(0:1, -1:0), one)
  grid = 1; one = 1; wide = 1; ranges = pair(50, 50)
  !$omp parallel do reduction(total: grid, one) reduction(span: ranges)
  do i = 1, 100
    grid(mod(i, 2), 0) = grid(mod(i, 2), 0) + 1
    one = one + 2
    ranges(2) = pair(min(ranges(2)%low, i), max(ranges(2)%high, i))
  end do
  if (any(grid(:, 0) /= 51) .or. any(grid(:, -1) /= 1) .or. one /= 201) error stop 1
  if (ranges(1)%low /= 50 .or. ranges(2)%low /= 1 .or. ranges(2)%high /= 100) error stop 2
  call strided(wide(::2))
  if (any(wide /= [11, 1, 11, 1, 11, 1])) error stop 3
  print '(a)', 'ok'
contains
  subroutine strided(counts)
    integer :: counts(:), k
    !$omp parallel do reduction(total: counts)
    do k = 1, 30
      counts(1 + mod(k, 3)) = counts(1 + mod(k, 3)) + 1
    end do
  end subroutine
end program
