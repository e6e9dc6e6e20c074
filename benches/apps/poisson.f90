! Conjugate gradients for Poisson's equation on a square, run until the residual is small.
module solver
  implicit none
contains
  ! The five-point Laplacian. Both arrays have a border of zeros.
  subroutine apply(u, au)
    real(8), intent(in) :: u(0:, 0:)
    real(8), intent(inout) :: au(0:, 0:)
    integer :: i, j
    !$omp parallel do
    do j = 1, ubound(u, 2) - 1
      do i = 1, ubound(u, 1) - 1
        au(i, j) = 4*u(i, j) - u(i-1, j) - u(i+1, j) - u(i, j-1) - u(i, j+1)
      end do
    end do
  end subroutine apply

  real(8) function dot(u, v) result(total)
    real(8), intent(in) :: u(:, :), v(:, :)
    integer :: i, j
    total = 0
    !$omp parallel do reduction(+:total)
    do j = 1, size(u, 2)
      do i = 1, size(u, 1)
        total = total + u(i, j)*v(i, j)
      end do
    end do
  end function dot

  subroutine solve(b, x, tolerance)
    real(8), intent(in) :: b(:, :), tolerance
    real(8), intent(out) :: x(:, :)
    real(8), allocatable :: r(:, :), p(:, :), ap(:, :)
    real(8) :: alpha, beta, rho, previous, goal
    integer :: i, j, iteration
    allocate(r, p, ap, source=b)
    x = 0
    rho = dot(r, r)
    goal = tolerance**2*rho
    do iteration = 1, size(b)
      call apply(p, ap)
      alpha = rho/dot(p, ap)
      !$omp parallel do
      do j = 1, size(b, 2)
        do i = 1, size(b, 1)
          x(i, j) = x(i, j) + alpha*p(i, j)
          r(i, j) = r(i, j) - alpha*ap(i, j)
        end do
      end do
      previous = rho
      rho = dot(r, r)
      if (rho < goal) return
      beta = rho/previous
      !$omp parallel do
      do j = 1, size(b, 2)
        do i = 1, size(b, 1)
          p(i, j) = r(i, j) + beta*p(i, j)
        end do
      end do
    end do
    error stop 'no convergence'
  end subroutine solve
end module solver

program poisson
  use solver
  implicit none
  real(8), allocatable :: exact(:, :), b(:, :), x(:, :)
  integer :: n, problem, i, j
  n = 100 + command_argument_count()  ! keeps the size unknown at compile time
  allocate(exact(0:n+1, 0:n+1), b(0:n+1, 0:n+1), x(0:n+1, 0:n+1), source=0d0)
  do problem = 1, 50
    do j = 1, n
      do i = 1, n
        exact(i, j) = 1 + sin(problem*real(i*j, 8)/n**2)
      end do
    end do
    call apply(exact, b)
    call solve(b, x, 1d-10)
    if (.not. all(abs(x - exact) < 1d-6)) error stop 'wrong solution'
  end do
  print '(a)', 'ok'
end program poisson
