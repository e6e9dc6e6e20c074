! The copies of `sections`, `single`, `teams` and `workshare` may be larger than any thread's stack.
! repair: large-copies
module large_copy_data
  implicit none
  type grid
    real(8) :: cells(3000000) = 0
    integer, allocatable :: marks(:)
  end type
  real(8) :: fixed(3000000)
  type(grid) :: whole
contains
  subroutine advance(values, before)
    real(8) :: values(:)
    integer :: before
    if (any(values /= before)) error stop 1
    values = values + 1
  end subroutine

  subroutine orphaned(n, varying, text, absent)
    integer :: n, round
    real(8) :: varying(n)
    character(*) :: text
    real(8), optional :: absent(1000)
    do round = 1, 3
      !$omp sections firstprivate(varying, text, absent) lastprivate(varying)
      if (present(absent) .or. text(n:n) /= 'x') error stop 2
      call advance(varying, round - 1)
      !$omp end sections
      !$omp single firstprivate(varying, fixed)
      !$omp task shared(varying, fixed)
      call advance(varying, round)
      call advance(fixed, 1)
      !$omp end task
      !$omp end single
    end do
  end subroutine
end module

program main
  use large_copy_data
  implicit none
  real(8), allocatable :: varying(:)
  character(:), allocatable :: text
  integer :: total
  fixed = 0
  whole%marks = [7]
  !$omp parallel sections firstprivate(fixed, whole) lastprivate(fixed)
  if (whole%marks(1) /= 7) error stop 3
  call advance(whole%cells, 0)
  call advance(fixed, 0)
  !$omp end parallel sections
  !$omp teams num_teams(2) firstprivate(fixed)
  call advance(fixed, 1)
  !$omp end teams
  !$omp target teams num_teams(2) firstprivate(fixed)
  call advance(fixed, 1)
  !$omp end target teams
  !$omp parallel workshare firstprivate(fixed)
  total = int(sum(fixed))
  !$omp end parallel workshare
  if (total /= size(fixed)) error stop 5
  allocate (varying(size(fixed)), source=0d0)
  text = repeat('x', 4 * size(varying))
  !$omp parallel num_threads(3)
  call orphaned(size(varying), varying, text)
  !$omp end parallel
  if (any(varying /= 3) .or. any(fixed /= 1) .or. any(whole%cells /= 0)) error stop 4
  print '(a)', 'ok'
end program
