! An absent argument stays absent in every construct that copies or maps it.
! repair: absent-arguments
module m
  implicit none
contains
  integer function seen(scalar, shaped, sized, fixed, owner)
    integer, optional :: scalar, shaped(:), sized(*), fixed(3)
    integer, allocatable, optional :: owner(:)
    seen = 0
    if (present(scalar)) seen = seen + scalar
    if (present(shaped)) seen = seen + sum(shaped)
    if (present(sized)) seen = seen + sized(2)
    if (present(fixed)) seen = seen + fixed(3)
    if (present(owner)) seen = seen + owner(1)
  end function

  subroutine work(expected, n, scalar, shaped, sized, fixed, owner)
    integer, value :: expected, n
    integer, optional :: scalar, shaped(:), sized(n), fixed(3)
    integer, allocatable, optional :: owner(:)
    integer :: i, got
    !$omp parallel firstprivate(scalar, shaped, sized, fixed, owner)
    if (seen(scalar, shaped, sized, fixed, owner) /= expected) error stop 1
    if (present(shaped) .neqv. expected > 0) error stop 2
    !$omp end parallel
    !$omp task
    if (seen(scalar, shaped, sized, fixed, owner) /= expected) error stop 3
    !$omp end task
    !$omp taskwait
    !$omp parallel do simd firstprivate(scalar)
    do i = 1, 8
      if (present(scalar) .neqv. expected > 0) error stop 4
    end do
    !$omp target map(from: got)
    got = seen(scalar, shaped, sized, fixed)
    if (present(scalar)) scalar = -1
    !$omp end target
    if (got /= max(expected - 4, 0)) error stop 5
    call inner()
  contains
    subroutine inner()
      !$omp target map(from: got)
      got = 0
      if (present(scalar)) got = scalar
      !$omp end target
      if (got /= min(expected, 1)) error stop 6
    end subroutine
  end subroutine
end module
program main
  use m
  implicit none
  integer :: one, a(3)
  integer, allocatable :: b(:)
  one = 1; a = [1, 2, 3]; b = [4]
  call work(0, 3)
  call work(16, 3, one, a, a, a, b)
  print '(a)', 'ok'
end program
