! A routine with a large automatic array is not inlined for the sake of its regions.
module solver
contains
  subroutine smooth(x, n)
    real(8) :: x(n), w(n)
    !$omp parallel do
    do i = 1, n
      w(i) = x(i) + 1
    end do
    !$omp parallel do
    do i = 2, n
      x(i) = w(i-1)
    end do
  end subroutine
  subroutine steps(x, y)
    real(8) :: x(600000), y(600000)
    do k = 1, 4
      call smooth(x, 600000)
      call smooth(y, 600000)
    end do
  end subroutine
end module
program p
  use solver
  real(8), allocatable :: x(:), y(:)
  allocate(x(600000), y(600000), source=0d0)
  call steps(x, y)
  if (any(x(5:) /= 4) .or. any(y(5:) /= 4)) error stop
  print '(a)', 'ok'
end
