! A task copies whatever its team does not share, and shares the rest.
! repair: data-sharing
module sharing_state
  integer :: declared, table(3)
end module

program main
  use sharing_state, only: renamed => declared, row => table
  implicit none
  integer :: own, a(20), got(20), i
  integer, volatile :: watched(2)

  ! The outer task shares them, but the team does not.
  !$omp parallel private(own, watched)
  own = 1; watched = 1
  !$omp task shared(own, watched)
  own = 2
  !$omp task
  if (own /= 2 .or. any(watched /= 1)) error stop 1
  own = 3; watched = 3
  !$omp end task
  !$omp taskwait
  !$omp end task
  !$omp taskwait
  if (own /= 2 .or. any(watched /= 1)) error stop 2
  !$omp end parallel

  renamed = 1; row = 1
  !$omp parallel default(firstprivate)
  renamed = renamed + 1; row = row + 1
  if (renamed /= 2 .or. any(row /= 2)) error stop 3
  !$omp end parallel
  if (renamed /= 1 .or. any(row /= 1)) error stop 4

  a = [(i, i=1, 20)]
  !$omp parallel
  !$omp single
  do i = 1, 20
    associate (element => a(i), twice => 2*i)
      !$omp task
      got(i) = element + twice
      !$omp end task
    end associate
  end do
  !$omp end single
  !$omp end parallel
  if (any(got /= 3*a)) error stop 5

  call host(got)
  if (got(1) /= 3) error stop 6
  print '(a)', 'ok'
end program

subroutine host(dummy)
  integer :: dummy(20), hosted, list(-1:1)
  hosted = 0; list = 0
  call inner()
  if (hosted /= 1 .or. list(-1) /= 1) error stop 7
  !$omp task default(shared)
  !$omp task
  dummy(1) = 0
  !$omp end task
  !$omp taskwait
  !$omp end task
  !$omp taskwait
contains
  subroutine inner()
    !$omp task
    hosted = 1; list(-1) = 1
    !$omp end task
    !$omp taskwait
  end subroutine
end subroutine
