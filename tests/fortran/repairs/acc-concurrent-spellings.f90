! An index may be spelt like a component, a keyword or a part of a string.
module spellings
  implicit none
  type point
    integer :: i
  end type
contains
  pure integer function minus(i, j)
    !$acc routine seq
    integer, intent(in) :: i, j
    minus = i - j
  end function

  subroutine fill(a, i, j)
    integer, intent(out) :: a(9)
    integer, intent(in) :: i
    integer, optional :: j
    !$acc kernels
    do concurrent(i=1:9, j=1:1)
      a(i) = i*j
    end do
    !$acc end kernels
  end subroutine

  subroutine orphan(a)
    !$acc routine vector
    integer :: a(9), i
    !$acc loop vector
    do concurrent(i=1:9, i /= 2)
      a(i) = a(i) + 1
    end do
    do concurrent(i=1:9, i == 2)
      a(i) = a(i) + 1
    end do
  end subroutine
end module

program acc_concurrent_spellings
  use spellings
  implicit none
  type(point) :: points(9)
  integer :: a(9), i, kind
  character(8) :: text
  kind = 1; text = 'i;\!''é'
  !$acc parallel loop
  DO CONCURRENT(I=1:9) ! i's loop
    points(i) = point(i=i)
    a(i) = minus(j=1, i=points(I)%i) + index('a i', 'i') + kind
    if (1.eq.i.or.i.eq.2) a(i) = -a(i)
  END DO
  if (any(a /= [-4, -5, (i + 3, i=3, 9)])) error stop 1
  if (len_trim(text) /= 7 .or. text(3:4) /= achar(92)//'!' .or. text(5:5) /= "'") error stop 2
  call fill(a, 7)
  !$acc serial
  call orphan(a)
  !$acc end serial
  if (any(a /= [(i + 1, i=1, 9)])) error stop 3
  print '(a)', 'ok'
end program
