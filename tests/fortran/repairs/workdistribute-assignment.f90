! Teams workdistribute shares an array assignment, and each element is assigned once.
! flags: -fopenmp-version=60
! repair: workdistribute
program workdistribute_assignment
  implicit none
  real :: u(500), v(500)
  u = 1; v = 3
  call blend(500, u, v)
  if (any(u /= 7)) error stop 1
  call blend_on_device(500, u, v)
  if (any(u /= 13)) error stop 2
  print '(a)', 'ok'
contains
  subroutine blend(n, u, v)
    integer :: n
    real :: u(n), v(n)
    !$omp teams workdistribute
    u = u + 2*v
    !$omp end teams workdistribute
  end subroutine
  subroutine blend_on_device(n, u, v)
    integer :: n
    real :: u(n), v(n)
    !$omp target teams workdistribute
    u = u + 2*v
    !$omp end target teams workdistribute
  end subroutine
end program
