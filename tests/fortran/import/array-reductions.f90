! An array reduces element by element, whatever its shape, bounds, layout or size.
! repair: plain-arrays
program p
  implicit none
  integer :: i, fixed(-2:1, 3), strided(10)
  integer, allocatable :: heap(:), scalar
  real(8), allocatable :: large(:)
  complex :: z(2)
  logical :: odd(2), some(2)
  fixed = 1; strided = 1; z = (1, 1); odd = .false.; some = .false.
  allocate(heap(5:7), source=2)
  allocate(scalar, source=3)
  allocate(large(3000000), source=-1d0)
  !$omp parallel do reduction(+: fixed, scalar, z) reduction(*: heap) reduction(max: large) &
  !$omp& reduction(.neqv.: odd) reduction(.or.: some)
  do i = 1, 9
    fixed(-2, 3) = fixed(-2, 3) + i
    heap(7) = heap(7) * 2
    scalar = scalar + 1
    large(i * 300000) = max(large(i * 300000), real(i, 8))
    z(2) = z(2) + cmplx(i, -i)
    odd(1) = odd(1) .neqv. .true.
    some(2) = some(2) .or. i == 5
  end do
  if (fixed(-2, 3) /= 46 .or. sum(fixed) /= 57) error stop 1
  if (any(heap /= [2, 2, 1024]) .or. scalar /= 12) error stop 2
  if (sum(large) /= -3000000 + 54 .or. any(z /= [(1, 1), (46, -44)])) error stop 3
  if (any(odd .neqv. [.true., .false.]) .or. any(some .neqv. [.false., .true.])) error stop 4
  call assumed_shape(strided(1:10:3))
  if (any(strided /= [4, 1, 1, 4, 1, 1, 4, 1, 1, 4])) error stop 5
  call explicit_shape(strided, 2, 5)
  if (sum(strided) /= 22 + 40 .or. strided(10) /= 8) error stop 6
  print '(a)', 'ok'
contains
  subroutine assumed_shape(a)
    integer :: a(:), i
    !$omp parallel do reduction(+: a)
    do i = 1, 3
      a = a + 1
    end do
  end subroutine

  subroutine explicit_shape(a, m, n)
    integer :: m, n, a(m, 0:n - 1), i
    !$omp parallel do simd reduction(+: a)
    do i = 0, 4 * m * n - 1
      a(mod(i, m) + 1, mod(i / m, n)) = a(mod(i, m) + 1, mod(i / m, n)) + 1
    end do
  end subroutine
end program
