! Memory is shared: data clauses move nothing, and make a scalar shared only where they are visible.
module shared_data_m
  integer :: declared
  integer, allocatable :: table(:)
  !$acc declare create(declared, table)
end module
program shared_data
  use shared_data_m
  implicit none
  integer, target :: a(100)
  integer, pointer :: p(:)
  integer :: in_data, entered, i
  a = 1; p => a; in_data = 0; entered = 0; declared = 0
  allocate (table(3))
  !$acc init
  !$acc enter data copyin(entered) attach(p) async
  !$acc data copy(in_data) create(zero:a) no_create(p)
  !$acc serial present(table)
  in_data = 1; entered = 1; declared = 1; table = 2
  !$acc end serial
  !$acc parallel loop copyin(a) default(present)
  do i = 1, 100
    !$acc cache(a(i))
    a(i) = a(i) + 1
  end do
  !$acc host_data use_device(a) if_present
  call twice(a)
  !$acc end host_data
  !$acc update device(a) self(in_data) if_present
  !$acc end data
  !$acc exit data delete(entered) detach(p) finalize
  !$acc wait
  !$acc shutdown
  if (in_data /= 1 .or. entered /= 0 .or. declared /= 1) error stop 1
  if (any(a /= 4) .or. any(table /= 2)) error stop 2
  deallocate (table)
  print '(a)', 'ok'
contains
  subroutine twice(x)
    integer :: x(100), k
    !$acc declare deviceptr(x)
    !$acc parallel loop
    do k = 1, 100
      x(k) = 2*x(k)
    end do
  end subroutine
end program
