! env: ACC_NUM_CORES=7
! A loop is split along its dimension of the grid of gangs, and repeated along the others.
program gang_grid
  use omp_lib
  implicit none
  integer, parameter :: n = 401, m = 53
  integer :: a(m, n), who(m, n), outer(n), inner(m), gangs, i, j
  a = 0; outer = 0; inner = 0; gangs = 0
  !$acc parallel num_gangs(3, 2) reduction(+:gangs)
  gangs = gangs + 1
  !$acc loop gang(dim:2)
  do i = 1, n
    !$acc atomic update
    outer(i) = outer(i) + 1
    !$acc loop gang(dim:1, static:4)
    do j = m, 1, -1
      a(j, i) = a(j, i) + 1
      who(j, i) = omp_get_thread_num()
    end do
  end do
  !$acc loop gang
  do j = 1, m
    !$acc atomic update
    inner(j) = inner(j) + 1
  end do
  !$acc end parallel
  if (gangs /= 6 .or. any(a /= 1) .or. any(outer /= 3) .or. any(inner /= 2)) error stop 1
  if (any([(count(who == i), i=0, 5)] == 0)) error stop 2
  print '(a)', 'ok'
end program
