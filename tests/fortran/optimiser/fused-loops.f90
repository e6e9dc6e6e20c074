! Fused and tiled loops give what the same loops give with one barrier after another.
module sweeps
  implicit none
contains
  ! Rows are chosen by the data, and clamped to the border.
  subroutine advect(m, n, u, flux, wind)
    integer, intent(in) :: m, n, wind(m, n)
    integer, intent(inout) :: u(m, n), flux(m, n)
    integer :: i, j, donor
    !$omp parallel
    !$omp do private(donor)
    do j = 1, n
      do i = 1, m
        if (mod(wind(i, j), 2) == 0) then
          donor = max(j - 1, 1)
        else
          donor = min(j + 1, n)
        end if
        flux(i, j) = mod(u(i, donor) + u(min(i + 1, m), j), 1009)
      end do
    end do
    !$omp do
    do j = 3, n - 1
      do i = 1, m
        u(i, j) = mod(3*u(i, j) + flux(i, j - 2) + flux(i, j + 1), 1013)
      end do
    end do
    !$omp end parallel
  end subroutine advect

  ! The two may be one array, some rows apart.
  subroutine relax(u, v, steps)
    integer, pointer, contiguous, intent(in) :: u(:, :), v(:, :)
    integer, value :: steps
    integer :: i, j, step
    do step = 1, steps
      !$omp parallel do
      do j = 2, size(u, 2) - 1
        do i = 1, size(u, 1)
          v(i, j) = mod(u(i, j - 1) + 2*u(i, j + 1) + step, 1009)
        end do
      end do
      !$omp parallel do
      do j = 2, size(u, 2) - 1
        do i = 1, size(u, 1)
          u(i, j) = mod(u(i, j) + v(i, j + 1), 1013)
        end do
      end do
    end do
  end subroutine relax

  ! One dimension, in which the second loop needs what lies ahead and behind.
  subroutine smooth(n, x, y)
    integer, intent(in) :: n
    integer, intent(inout) :: x(n), y(n)
    integer :: i
    !$omp parallel
    !$omp do
    do i = 1, n
      y(i) = mod(x(i) + i, 1009)
    end do
    !$omp do
    do i = 4, n - 2
      x(i) = y(i - 3) + y(i + 2)
    end do
    !$omp end parallel
  end subroutine smooth
end module sweeps

program fused_loops
  use sweeps
  implicit none
  integer, parameter :: m = 2000, n = 601
  integer, allocatable, target :: pool(:, :), wanted(:, :)
  integer :: i, j, step, donor
  allocate(pool(m, 3*n))
  do concurrent (j = 1:3*n, i = 1:m)
    pool(i, j) = mod(i*j + 7*j + i/3, 997)
  end do
  wanted = pool

  call advect(m, n, pool(:, :n), pool(:, n + 1:2*n), pool(:, 2*n + 1:))
  associate (u => wanted(:, :n), flux => wanted(:, n + 1:2*n), wind => wanted(:, 2*n + 1:))
    do j = 1, n
      do i = 1, m
        donor = merge(max(j - 1, 1), min(j + 1, n), mod(wind(i, j), 2) == 0)
        flux(i, j) = mod(u(i, donor) + u(min(i + 1, m), j), 1009)
      end do
    end do
    u(:, 3:n - 1) = mod(3*u(:, 3:n - 1) + flux(:, 1:n - 3) + flux(:, 4:n), 1013)
  end associate
  if (any(pool /= wanted)) error stop 1

  call check_relax(n, 11)
  call check_relax(n - 1, 3)

  call smooth(m*n, pool(:, :n), pool(:, n + 1:2*n))
  call check_smooth(wanted(:, :n), wanted(:, n + 1:2*n))
  if (any(pool /= wanted)) error stop 3
  print '(a)', 'ok'
contains
  subroutine check_relax(shift, steps)
    integer, intent(in) :: shift, steps
    integer, pointer, contiguous :: u(:, :), v(:, :)
    u => pool(:, :n)
    v => pool(:, shift + 1:shift + n)
    call relax(u, v, steps)
    do step = 1, steps
      wanted(:, shift + 2:shift + n - 1) = mod(wanted(:, 1:n - 2) + 2*wanted(:, 3:n) + step, 1009)
      wanted(:, 2:n - 1) = mod(wanted(:, 2:n - 1) + wanted(:, shift + 3:shift + n), 1013)
    end do
    if (any(pool /= wanted)) error stop 2
  end subroutine check_relax

  subroutine check_smooth(x, y)
    integer, intent(inout) :: x(m*n), y(m*n)
    do i = 1, m*n
      y(i) = mod(x(i) + i, 1009)
    end do
    x(4:m*n - 2) = y(1:m*n - 5) + y(6:)
  end subroutine check_smooth
end program fused_loops
