! Time stepping: a mound of water spreads over a periodic pond, by the shallow-water equations.
! The grid is staggered, and the fastest wave sets the length of each step.
module pond
  implicit none
  real(8), parameter :: gravity = 9.81d0, courant = 0.2d0, drag = 0.02d0
  integer :: n
  real(8), allocatable :: h(:, :), u(:, :), v(:, :), flux_x(:, :), flux_y(:, :)
contains
  real(8) function stable_step()
    real(8) :: fastest
    integer :: i, j
    fastest = 0
    !$omp parallel do reduction(max:fastest)
    do j = 1, n
      do i = 1, n
        fastest = max(fastest, abs(u(i, j)) + abs(v(i, j)) + sqrt(gravity*h(i, j)))
      end do
    end do
    stable_step = courant/fastest
  end function stable_step

  subroutine advance(dt)
    real(8), intent(in) :: dt
    integer :: i, j
    h(n+1, 1:n) = h(1, 1:n)
    h(1:n, n+1) = h(1:n, 1)
    !$omp parallel
    !$omp do
    do j = 1, n
      do i = 1, n
        u(i, j) = u(i, j) - dt*(gravity*(h(i+1, j) - h(i, j)) + drag*u(i, j))
        v(i, j) = v(i, j) - dt*(gravity*(h(i, j+1) - h(i, j)) + drag*v(i, j))
      end do
    end do
    !$omp do
    do j = 1, n
      do i = 1, n
        flux_x(i, j) = u(i, j)*(h(i, j) + h(i+1, j))/2
        flux_y(i, j) = v(i, j)*(h(i, j) + h(i, j+1))/2
      end do
    end do
    !$omp single
    flux_x(0, :) = flux_x(n, :)
    flux_y(:, 0) = flux_y(:, n)
    !$omp end single
    !$omp do
    do j = 1, n
      do i = 1, n
        h(i, j) = h(i, j) - dt*(flux_x(i, j) - flux_x(i-1, j) + flux_y(i, j) - flux_y(i, j-1))
      end do
    end do
    !$omp end parallel
  end subroutine advance
end module pond

program shallow
  use pond
  implicit none
  real(8) :: time, dt, volume
  integer :: i, j
  n = 128 + command_argument_count()  ! keeps the size unknown at compile time
  allocate(h(n+1, n+1), u(n, n), v(n, n), flux_x(0:n, n), flux_y(n, 0:n), source=0d0)
  do j = 1, n
    do i = 1, n
      h(i, j) = 1 + 0.1d0*exp(-((i - n/2)**2 + (j - n/2)**2)/(0.1d0*n)**2)
    end do
  end do
  volume = sum(h(1:n, 1:n))
  time = 0
  do while (time < 600)
    dt = stable_step()
    call advance(dt)
    time = time + dt
  end do
  if (.not. abs(sum(h(1:n, 1:n))/volume - 1) < 1d-10) error stop 'water was lost'
  if (.not. all(abs(h(1:n, 1:n) - transpose(h(1:n, 1:n))) < 1d-10)) error stop 'not symmetric'
  if (.not. all(abs(h(1:n, 1:n) - volume/n**2) < 1d-3)) error stop 'not calm'
  print '(a)', 'ok'
end program shallow
