! The slots that flang hoists out of a region belong to each gang: argument temporaries,
! descriptors, trip counters and the variables of a BLOCK.
! repair: temporaries
module temporaries_m
  implicit none
contains
  integer function slowly(x)
    !$acc routine seq
    integer, volatile :: x
    integer :: k
    do k = 1, 20
      slowly = x
    end do
  end function
  integer function head(x)
    !$acc routine seq
    integer :: x(:)
    head = x(1)
  end function
end module
program temporaries
  use temporaries_m
  implicit none
  integer, parameter :: n = 300000
  integer :: a(n), b(n), i, j
  b = [(i, i=1, n)]
  !$acc parallel loop
  do i = 1, n
    block
      integer :: local(3)
      local = i
      do j = 1, 9
        if (j > 3) exit
        local(j) = local(j) + 1
      end do
      a(i) = slowly(2*i) + head(b(i:)) + sum(local)
    end block
  end do
  if (any(a /= 6*b + 3)) error stop 1
  !$acc kernels loop independent
  do i = 1, n
    block
      integer :: local(2)
      local = i
      a(i) = slowly(local(2) + 1) + head(local)
    end block
  end do
  if (any(a /= 2*b + 1)) error stop 2
  print '(a)', 'ok'
end program
