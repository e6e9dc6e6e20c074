! A clause names a variable as its scope does, through any renaming by USE, or by its common block.
! repair: data-sharing
module renamed_first
  integer :: x, y
  character(3) :: word, other
end module
module renamed_second
  integer :: w
end module
module renamed_relay
  use renamed_first, only: relayed => x, y
end module
module renamed_user
  use renamed_first, only: hosted => x, y
  private
  public :: in_module
contains
  subroutine in_module()
    !$omp parallel private(hosted, y)
    hosted = 1; y = 1
    !$omp task shared(hosted)
    hosted = 2
    !$omp task
    if (hosted + y /= 3) error stop 1
    !$omp end task
    !$omp end task
    y = 9
    !$omp taskwait
    if (hosted /= 2) error stop 2
    !$omp end parallel
  end subroutine
end module

program main
  use renamed_user
  use renamed_relay
  use renamed_second, only: z => w
  implicit none
  integer :: member, gate, seen
  common /both/ member

  ! The task can end only after its creator has gone on, so it must be deferred.
  gate = 0
  !$omp parallel num_threads(2) private(relayed, z, y, member, seen)
  !$omp masked
  relayed = 1; z = 1; y = 1; member = 1
  !$omp task shared(relayed, /both/) private(seen)
  seen = 0
  do while (seen == 0)
    !$omp atomic read seq_cst
    seen = gate
  end do
  !$omp task
  if (relayed /= 5 .or. member /= 5 .or. z /= 1 .or. y /= 1) error stop 3
  !$omp end task
  !$omp end task
  relayed = 5; z = 5; y = 5; member = 5
  !$omp atomic write seq_cst
  gate = 1
  !$omp end masked
  !$omp barrier
  !$omp end parallel
  call in_module()
  call in_target()
  print '(a)', 'ok'
contains
  subroutine in_target()
    use renamed_first, only: other => word, word => other
    word = 'abc'; other = 'abc'
    !$omp target firstprivate(word)
    word = 'new'; other = 'new'
    !$omp end target
    if (word /= 'abc' .or. other /= 'new') error stop 4
  end subroutine
end program
