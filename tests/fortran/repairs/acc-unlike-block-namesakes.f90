! A name that a BLOCK declares again may differ from the outer one in type, shape and value.
! repair: block-namesakes
program acc_unlike_block_namesakes
  implicit none
  integer, parameter :: n = 3, wp = 4
  real :: q, results(20)
  integer :: i, v(2), k
  character(2) :: s
  q = 0.5; v = 7; s = 'ab'
  !$acc parallel loop
  do i = 1, 20
    block
      integer :: unused, &
                 q
      integer, parameter :: n = 4, wp = 8
      real :: v(n + 1)
      q = i/2
      v = q
      v(1) = kind(1.0_wp)
      results(i) = sum(v) + n
      block
        integer(8) :: q
        q = i*2_8**40
        if (q > 10*2_8**40) results(i) = -results(i)
      end block
    end block
  end do
  if (any(results /= [(merge(-1, 1, i > 10)*(4*(i/2) + 12), i=1, 20)])) error stop 1
  !$acc data copy(q)
  block
    character(v(1)) :: s
    s = 'abcdefgh'
    k = len_trim(s)
  end block
  !$acc end data
  if (k /= 7 .or. q /= 0.5 .or. any(v /= 7) .or. s /= 'ab' .or. n /= 3) error stop 2
  print '(a)', 'ok'
end program
