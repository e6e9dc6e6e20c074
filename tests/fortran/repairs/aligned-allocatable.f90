! aligned speaks of the data of an allocatable, and not of its descriptor.
! repair: data-addresses
program main
  implicit none
  call work(100 + command_argument_count())
  print '(a)', 'ok'
contains
  subroutine work(n)
    integer :: n, i
    real, allocatable :: a(:)
    allocate (a(n))
    !$omp simd aligned(a: 16)
    do i = 1, n
      a(i) = i
    end do
    if (sum(a) /= 5050) error stop 1
  end subroutine
end program
