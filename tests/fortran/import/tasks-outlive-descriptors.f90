! A deferred task or target region uses arrays after the procedure that described them returns.
program p
  implicit none
  integer :: i, gate, a(4, 6), b(4, 6)
  a = 0; b = 0
  !$omp parallel
  !$omp single
  !$omp task depend(out: gate)
  call clobber(20000)
  !$omp end task
  do i = 1, 6
    call by_target(a(:, i), i)
    call by_task(b(:, i), 4, i)
    call clobber(1)
  end do
  !$omp end single
  !$omp end parallel
  if (any(sum(a, 1) /= [(4 * i, i = 1, 6)]) .or. any(a /= b)) error stop 1
  print '(a)', 'ok'
contains
  subroutine by_target(column, i)
    integer :: column(:), i, k
    k = i
    !$omp target nowait map(tofrom: column) depend(in: gate)
    column = k
    !$omp end target
  end subroutine

  subroutine by_task(column, n, i)
    integer :: n, column(n), i
    !$omp task shared(column) firstprivate(i) depend(in: gate)
    column = i
    !$omp end task
  end subroutine

  subroutine clobber(times)
    integer, volatile :: junk(500)
    integer :: times, k
    do k = 1, times
      junk = -1
    end do
  end subroutine
end program
