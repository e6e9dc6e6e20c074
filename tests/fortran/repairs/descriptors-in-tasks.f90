! A deferred task has its own copy of a descriptor that flang has made before it.
! repair: task-descriptors
program main
  implicit none
  integer :: grid(2, 40), sums(40), k, gate
  grid = reshape([(k, k=1, 80)], [2, 40])
  !$omp parallel
  !$omp single
  do k = 1, 40
    associate (whole => grid(2:1:-1, k))
      call add(whole, sums(k))
      !$omp task firstprivate(k) depend(inout: gate)
      call add(whole, sums(k))
      !$omp end task
    end associate
  end do
  !$omp end single
  !$omp end parallel
  if (any(sums /= [(4*k - 1, k=1, 40)])) error stop 1
  print '(a)', 'ok'
contains
  subroutine add(numbers, total)
    integer :: numbers(:), total
    total = sum(numbers)
  end subroutine
end program
