! A task copies a variable of a BLOCK, unless the team shares it or a clause says otherwise.
! repair: data-sharing
program main
  implicit none
  integer, parameter :: n = 100
  integer, target :: x(n)
  integer :: got(n, 3), i, j
  x = [(i, i=1, n)]
  block
    integer :: of_team
    of_team = 0
    !$omp parallel
    !$omp single
    do i = 1, n
      block
        integer :: k, q(5), listed, automatic(i)
        integer, allocatable :: owner(:), unallocated(:)
        integer, pointer :: p
        character(3) :: text
        k = i; q = i; owner = [i, i]; p => x(i); text = 'abc'; automatic = 1
        !$omp task
        !$omp task
        got(i, 1) = k + sum(q) + sum(owner) + p
        if (allocated(unallocated) .or. text /= 'abc') error stop 1
        k = -1
        !$omp end task
        !$omp atomic
        of_team = of_team + 1
        !$omp end task
        !$omp task
        got(i, 2) = sum(automatic)
        !$omp end task
        !$omp taskloop nogroup
        do j = 3, 3
          got(i, j) = k
        end do
        if (i == n) then
          !$omp task shared(listed)
          listed = 7
          !$omp end task
          !$omp task default(shared)
          q = 8
          !$omp end task
          !$omp taskwait
          if (listed /= 7 .or. any(q /= 8) .or. k /= n) error stop 2
          !$omp taskloop lastprivate(listed)
          do j = 1, 9
            listed = j
          end do
          if (listed /= 9) error stop 3
        end if
      end block
    end do
    !$omp end single
    !$omp end parallel
    if (of_team /= n) error stop 4
  end block
  if (any(got(:, 1) /= 9*x)) error stop 5
  if (any(got(:, 2) /= x) .or. any(got(:, 3) /= x)) error stop 6
  print '(a)', 'ok'
end program
