! Locks that get a hint still exclude, nest and can be tested, and so does a critical section.
program p
  use omp_lib
  implicit none
  integer(omp_lock_kind) :: plain
  integer(omp_nest_lock_kind) :: nested
  integer :: i, counts(3)
  counts = 0
  call omp_init_lock(plain)
  call omp_init_nest_lock(nested)
  !$omp parallel do
  do i = 1, 20000
    call omp_set_lock(plain)
    counts(1) = counts(1) + 1
    call omp_unset_lock(plain)
    call omp_set_nest_lock(nested)
    if (omp_test_nest_lock(nested) /= 2) error stop 1
    counts(2) = counts(2) + 1
    call omp_unset_nest_lock(nested)
    call omp_unset_nest_lock(nested)
    !$omp critical
    counts(3) = counts(3) + 1
    !$omp end critical
  end do
  if (any(counts /= 20000)) error stop 2
  if (.not. omp_test_lock(plain)) error stop 3
  !$omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) then
    if (omp_test_lock(plain)) error stop 4
  end if
  !$omp end parallel
  call omp_unset_lock(plain)
  call omp_destroy_lock(plain)
  call omp_destroy_nest_lock(nested)
  print '(a)', 'ok'
end program
