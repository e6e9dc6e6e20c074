! An absent argument stays absent in a copy of a string, and in those of `single`, `sections` and `teams`.
! repair: absent-arguments
program main
  implicit none
  character(4) :: word = 'abcd'
  integer :: k = 1, shaped(3) = 1, explicit(2) = 1
  integer, allocatable :: owner(:)
  owner = [1]
  call copy(.false.)
  call copy(.true., word)
  if (word /= '9bcd') error stop 1
  call by_code(.false., 2)
  call by_code(.true., 2, k, shaped, explicit, owner, word)
  if (k /= 2) error stop 4
  print '(a)', 'ok'
contains
  subroutine copy(is_given, text)
    logical :: is_given
    character(*), optional :: text
    integer :: i
    !$omp task
    if (present(text) .neqv. is_given) error stop 2
    !$omp end task
    !$omp taskwait
    !$omp parallel do firstprivate(text) lastprivate(text)
    do i = 1, 9
      if (present(text) .neqv. is_given) error stop 3
      if (present(text)) text(1:1) = achar(48 + i)
    end do
  end subroutine

  subroutine by_code(is_given, n, k, shaped, explicit, owner, text)
    logical :: is_given
    integer :: n
    integer, optional :: k, shaped(:), explicit(n)
    integer, optional, allocatable :: owner(:)
    character(*), optional :: text
    !$omp teams firstprivate(k, shaped, explicit, owner, text)
    call check(is_given, k, shaped, explicit, owner, text)
    !$omp end teams
    !$omp target firstprivate(owner)
    if (present(owner) .neqv. is_given) error stop 7
    !$omp end target
    !$omp parallel firstprivate(shaped)
    !$omp task
    if (present(shaped) .neqv. is_given) error stop 8
    !$omp end task
    !$omp end parallel
    !$omp parallel
    !$omp single firstprivate(k, shaped, explicit, owner, text)
    !$omp task firstprivate(k)
    call check(is_given, k, shaped, explicit, owner, text)
    !$omp end task
    !$omp taskwait
    !$omp end single
    !$omp end parallel
    !$omp sections firstprivate(k, shaped, explicit, owner, text) lastprivate(k)
    call check(is_given, k, shaped, explicit, owner, text)
    if (present(k)) k = 2
    !$omp end sections
  end subroutine

  subroutine check(is_given, k, shaped, explicit, owner, text)
    logical :: is_given
    integer, optional :: k, shaped(:), explicit(2)
    integer, optional, allocatable :: owner(:)
    character(*), optional :: text
    if (any([present(k), present(shaped), present(explicit), present(owner), present(text)] .neqv. is_given)) error stop 5
    if (is_given) then
      if (k + sum(shaped) + sum(explicit) + sum(owner) /= 7 .or. text /= '9bcd') error stop 6
    end if
  end subroutine
end program
