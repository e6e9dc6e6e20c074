! The index of a DO CONCURRENT is told from components and dummies of its name, may be named in an
! inner loop's locality, and may have a mask within a `collapse`.
! repair: concurrent-loops
program acc_concurrent_names
  implicit none
  integer, parameter :: two = 2
  integer :: a(4, 4), b(4), i, j, bit_size
  bit_size = 3
  !$acc parallel loop
  do concurrent(i=1:4)
    block
      type box
        integer :: i
      end type
      interface
        pure integer function twice(i)
          integer, intent(in) :: i
        end function
      end interface
      type(box) :: q
      q = box(i=i)
      b(i) = q%i*bit_size + twice(i=i) + len('it''s;')
    end block
  end do
  if (any(b /= [10, 15, 20, 25])) error stop 1

  !$acc kernels
  do concurrent(j=1:4)
    do concurrent(i=1:4) shared(a, j) default(none)
      a(i, j) = j
    end do
  end do
  !$acc end kernels
  if (sum(a) /= 40) error stop 2

  !$acc parallel loop collapse(two)
  do concurrent(j=1:4, j > 2)
    do i = 1, 4
      a(i, j) = 0
    end do
  end do
  if (sum(a) /= 12) error stop 3
  print '(a)', 'ok'
end program

pure integer function twice(i)
  integer, intent(in) :: i
  twice = 2*i
end function
