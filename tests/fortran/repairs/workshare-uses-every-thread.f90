! An assignment to a whole allocatable array is shared among the threads.
! repair: array-assignments
! flags: -fopenmp-version=60
module m
  use omp_lib
  interface
    pure integer function thread() bind(c, name='omp_get_thread_num')
    end function
  end interface
contains
  elemental integer function owner(x)
    integer, intent(in) :: x
    owner = x + thread()
  end function
end module
program main
  use m
  implicit none
  integer, allocatable :: a(:), b(:)
  allocate (a(1000), b(1000), source=0)
  !$omp parallel workshare num_threads(3)
  a = owner(b)
  !$omp end parallel workshare
  if (maxval(a) /= 2) error stop 1
  print '(a)', 'ok'
end program
