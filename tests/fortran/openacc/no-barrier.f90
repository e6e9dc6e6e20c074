! env: ACC_NUM_CORES=2
! No gang waits at the end of a gang loop: here the first cannot finish it until the second has left.
program no_barrier
  implicit none
  integer :: left, seen, i
  left = 0
  !$acc parallel copy(left)
  !$acc loop gang
  do i = 1, 2
    seen = i - 1
    do while (seen == 0)
      !$acc atomic read
      seen = left
    end do
  end do
  !$acc atomic update
  left = left + 1
  !$acc end parallel
  if (left /= 2) error stop 1
  print '(a)', 'ok'
end program
