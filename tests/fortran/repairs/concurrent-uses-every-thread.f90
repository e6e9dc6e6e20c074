! A mapped DO CONCURRENT whose iterations write apart is shared among the threads.
! flags: -fopenmp -fdo-concurrent-to-openmp=host
program main
  implicit none
  interface
    pure integer function team_size() bind(c, name='omp_get_num_threads')
    end function
    integer function most_threads() bind(c, name='omp_get_max_threads')
    end function
  end interface
  integer, parameter :: n = 100
  integer :: a(2*n + 3), b(n, n), i, j, offset
  integer, allocatable :: c(:, :)
  offset = 3; a = 0; b = 0
  allocate (c(4, n))
  do concurrent(i=1:n)
    a(2*i + offset) = a(2*i + offset) + team_size()
    c(:, i) = 0
    c(2, i) = c(1, i) + 1
  end do
  if (any(a(5::2) /= most_threads()) .or. sum(c) /= n) error stop 1
  do concurrent(i=1:n, j=1:n)
    b(j, n + 1 - i) = team_size()
  end do
  if (any(b /= most_threads())) error stop 2
  print '(a)', 'ok'
end program
