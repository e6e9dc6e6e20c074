! env: ACC_NUM_CORES=3
! The gangs are as many as ACC_NUM_CORES and num_gangs allow, or one if they have nothing to share.
program gang_count
  use omp_lib
  implicit none
  integer, parameter :: n = 3000
  integer :: gangs, first(n), second(n), i
  gangs = 0
  !$acc parallel reduction(+:gangs)
  gangs = gangs + 1
  !$acc loop vector
  do i = 1, n
    first(i) = 0
  end do
  !$acc end parallel
  call expect(1)

  !$acc parallel reduction(+:gangs) self
  gangs = gangs + 1
  !$acc loop gang(static:*)
  do i = 1, n
    first(i) = omp_get_thread_num()
  end do
  !$acc loop gang(static:*)
  do i = n + 1, 2*n
    second(i - n) = first(i - n)
  end do
  !$acc end parallel
  call expect(3)
  if (any(first /= second) .or. count(first == 2) /= n/3) error stop 1

  !$acc parallel loop gang(static:7)
  do i = 1, n
    first(i) = omp_get_thread_num()
  end do
  if (any(first /= [(mod((i - 1)/7, 3), i=1, n)])) error stop 2

  !$acc parallel num_gangs(1000) reduction(+:gangs)
  gangs = gangs + 1
  !$acc end parallel
  call expect(3)
  !$acc parallel reduction(+:gangs) num_gangs(1) device_type(nvidia) num_gangs(3) device_type(*) num_gangs(2)
  gangs = gangs + 1
  !$acc end parallel
  call expect(2)
  !$acc parallel reduction(+:gangs) num_gangs(3) device_type(host) num_gangs(1) device_type(*) num_gangs(2)
  gangs = gangs + 1
  !$acc end parallel
  call expect(1)
  !$acc parallel num_gangs(3) if(gangs /= 0) self(.true.) reduction(+:gangs)
  gangs = gangs + 1
  !$acc end parallel
  call expect(1)
  !$acc serial loop gang reduction(max:gangs)
  do i = 1, n
    gangs = max(gangs, omp_get_thread_num() + 1)
  end do
  call expect(1)
  print '(a)', 'ok'
contains
  subroutine expect(wanted)
    integer :: wanted
    if (gangs /= wanted) error stop 10 + wanted
    gangs = 0
  end subroutine
end program
