! Unevenly costly iterations under a dynamic schedule: the chemistry step of a combustion code.
! Most cells take a few substeps. The few neighbours in the flame front take most of the time.
module chemistry
  implicit none
contains
  ! Integrates y' = rate*y*(1 - y) by the midpoint rule, in substeps that the rate limits.
  pure subroutine burn(y, rate, dt)
    real(8), intent(inout) :: y
    real(8), intent(in) :: rate, dt
    real(8) :: h, middle
    integer :: substeps, k
    substeps = ceiling(rate*dt/1d-5)
    h = dt/substeps
    do k = 1, substeps
      middle = y + h/2*rate*y*(1 - y)
      y = y + h*rate*middle*(1 - middle)
    end do
  end subroutine burn

  subroutine react(burnt, rate, dt)
    real(8), intent(inout) :: burnt(:)
    real(8), intent(in) :: rate(:), dt
    integer :: cell
    !$omp parallel do schedule(dynamic)
    do cell = 1, size(burnt)
      call burn(burnt(cell), rate(cell), dt)
    end do
  end subroutine react
end module chemistry

program flame
  use chemistry
  implicit none
  real(8), parameter :: dt = 1d-2, start = 1d-3
  real(8), allocatable :: burnt(:), rate(:), exposure(:)
  integer :: n, step, front, cell
  n = 10000 + command_argument_count()  ! keeps the size unknown at compile time
  allocate(burnt(n), rate(n), exposure(n))
  burnt = start
  exposure = 0
  do step = 1, 100
    front = n/3 + step
    do cell = 1, n
      rate(cell) = 1d-3*(1 + mod(cell, 32))
    end do
    rate(front:front+7) = 60
    call react(burnt, rate, dt)
    exposure = exposure + rate*dt
  end do
  if (.not. all(abs(burnt*(1 + (1/start - 1)*exp(-exposure)) - 1) < 1d-8)) error stop
  print '(a)', 'ok'
end program flame
