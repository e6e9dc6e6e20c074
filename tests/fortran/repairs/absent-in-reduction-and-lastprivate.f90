! An absent argument stays absent in `reduction` and `lastprivate`, and nothing is written to it.
! repair: absent-arguments
module m
  implicit none
contains
  subroutine reduce(scalar, shaped, fixed)
    integer, optional :: scalar, shaped(:), fixed(3)
    integer :: i
    !$omp parallel do reduction(+: scalar, shaped, fixed)
    do i = 1, 10
      if (present(scalar)) scalar = scalar + i
      if (present(shaped)) shaped(1) = shaped(1) + i
      if (present(fixed)) fixed(2) = fixed(2) + i
    end do
    !$omp parallel reduction(max: scalar, shaped)
    if (present(scalar)) scalar = 60
    if (present(shaped)) shaped(2) = 60
    !$omp end parallel
  end subroutine

  subroutine keep(scalar, shaped, fixed, owner)
    integer, optional :: scalar, shaped(:), fixed(3)
    integer, allocatable, optional :: owner(:)
    integer :: i
    !$omp parallel do lastprivate(scalar, shaped, fixed, owner)
    do i = 1, 10
      if (present(scalar)) scalar = i
      if (present(shaped)) shaped = i
      if (present(fixed)) fixed = i
      if (present(owner)) owner = i
    end do
  end subroutine
end module
program main
  use m
  implicit none
  integer :: s, a(2), b(3)
  integer, allocatable :: c(:)
  call reduce()
  call keep()
  s = 0; a = 0; b = 0
  call reduce(s, a, b)
  if (s /= 60 .or. any(a /= [55, 60]) .or. any(b /= [0, 55, 0])) error stop 1
  allocate (c(2))
  call keep(s, a, b, c)
  if (s /= 10 .or. any(a /= 10) .or. any(b /= 10) .or. any(c /= 10)) error stop 2
  print '(a)', 'ok'
end program
