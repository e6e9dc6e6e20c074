! The compiler's temporaries and a block's variables belong to one iteration of a taskloop or simd.
! repair: block-variables
program p
  implicit none
  integer :: i, j, out(400), lanes(400)
  !$omp parallel
  !$omp single
  !$omp taskloop grainsize(1)
  do i = 1, 400
    block
      integer :: total
      total = 0
      do j = 1, 300
        total = total + slowly(i + 1)
      end do
      out(i) = total
    end block
  end do
  !$omp end single
  !$omp end parallel
  if (any(out /= [(300 * (i + 1), i = 1, 400)])) error stop 1
  !$omp simd
  do i = 1, 400
    block
      integer :: pair(0:1)
      pair(0) = i; pair(1) = -i
      lanes(i) = pair(iand(out(i) / 300, 1))
    end block
  end do
  if (any(lanes /= [(merge(i, -i, mod(i, 2) == 1), i = 1, 400)])) error stop 2
  print '(a)', 'ok'
contains
  integer function slowly(n)
    integer, volatile :: spin
    integer :: n, k
    do k = 1, 100
      spin = k
    end do
    slowly = n
  end function
end program
