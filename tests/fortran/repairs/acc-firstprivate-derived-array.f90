! A derived type and an array of it can be firstprivate on a combined loop.
program acc_firstprivate_derived_array
  implicit none
  type vec
    real :: x, y
  end type
  type(vec) :: shift, corners(3)
  real :: out(40)
  integer :: i
  shift = vec(1, 0); corners = [vec(1, 0), vec(2, 0), vec(3, 0)]
  !$acc parallel loop gang firstprivate(shift, corners)
  do i = 1, 40
    shift%y = i; corners(2)%y = i
    out(i) = shift%x + shift%y + corners(3)%x + corners(2)%y
  end do
  if (any(out /= [(4 + 2*i, i=1, 40)]) .or. shift%y /= 0 .or. corners(2)%y /= 0) error stop 1
  print '(a)', 'ok'
end program
