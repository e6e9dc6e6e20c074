! A name of a BLOCK that needs a fresh one may also be a keyword or a component, and stand anywhere.
! repair: block-namesakes
program block_names_like_keywords
  implicit none
  real :: static, i
  integer :: half, got(8)
  !$omp parallel
  !$omp single
  block
    integer :: ncalls; real :: unused, &
      half; integer :: static, i
    type pair
      integer :: half = 2
    end type
    type(pair) :: two
    !$omp task default(shared)
    static = 3; half = 0.5; ncalls = 1
    !$omp parallel do schedule(static, static)
    do i = 1, 8
      got(i) = static/2 + nint(half*two%half)
    end do
    if (ncalls > 0) forall (i=7:8) got(i) = i/2
    !$omp end task
    !$omp taskwait
  end block
  !$omp end single
  !$omp end parallel
  if (any(got /= [2, 2, 2, 2, 2, 2, 3, 4])) error stop 1
  print '(a)', 'ok'
end program
