! Components in data clauses and associate names in compute regions mean the host's variables.
module m
 type grid
  real, allocatable :: u(:,:)
  integer :: n
 end type
 real :: g
contains
 subroutine s(t, k)
  type(grid) :: t
  integer :: k, i, j
  real :: q
  !$acc data copy(t, t%u)
  !$acc parallel loop present(t%u) collapse(2)
  do j=1,t%n
   do i=1,t%n
    associate (e => t%u(i,j), kk => k)
     q = i + kk
     e = q + g
    end associate
   end do
  end do
  !$acc host_data use_device(t%u)
  call z(t%u)
  !$acc end host_data
  !$acc kernels present(t%u)
  t%u = t%u * 2
  block
   real :: f
   f = 2
   t%u(:,1) = f
  end block
  !$acc end kernels
  !$acc end data
 end subroutine
 subroutine z(u)
  real :: u(*)
  u(6) = 0
 end subroutine
end module
use m
type(grid) :: t
t%n=4; allocate(t%u(4,4)); g = 1
call s(t,2)
if (t%u(2,2)/=0 .or. t%u(3,3)/=12 .or. t%u(4,1)/=2) error stop 1
print '(a)','ok'
end
