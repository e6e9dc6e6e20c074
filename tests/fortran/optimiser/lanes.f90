! Loops that run in lanes give what the same code gives with no directive, for any section of an array.
module lanes_kernels
  implicit none
  type :: particle
    real(8) :: mass
    integer :: kind
    logical :: alive
  end type
contains
  elemental real(8) function root(x)
    real(8), intent(in) :: x
    integer :: step
    root = x + 1
    do step = 1, 60
      if (abs(root * root - x) < 1d-3) return
      root = (root + x / root) / 2
    end do
  end function

  subroutine roots(x, y)
    real(8) :: x(:), y(:)
    integer :: i
    !$omp parallel do
    do i = 1, size(x)
      y(i) = root(x(i))
    end do
  end subroutine

  subroutine masses(p, total, heaviest, any_dead)
    type(particle) :: p(:)
    integer :: i, total, heaviest
    logical :: any_dead
    !$omp parallel do simd reduction(+:total) reduction(max:heaviest) reduction(.or.:any_dead)
    do i = 1, size(p)
      any_dead = any_dead .or. .not. p(i)%alive
      if (.not. p(i)%alive) cycle
      select case (p(i)%kind)
      case (1, 3)
        p(i)%mass = root(p(i)%mass)
      case (2)
        total = total + 60 / p(i)%kind
      case default
        heaviest = max(heaviest, int(p(i)%mass))
      end select
    end do
  end subroutine

  pure subroutine solve(column)
    real(8), intent(inout) :: column(:)
    real(8) :: factor(size(column))
    integer :: k
    factor(1) = 0.25d0
    do k = 2, size(column)
      factor(k) = 1 / (4 - factor(k - 1))
      column(k) = (column(k) - column(k - 1)) / (4 - factor(k))
    end do
    do k = size(column) - 1, 1, -1
      column(k) = column(k) - column(k + 1) / (4 - factor(k))
    end do
  end subroutine

  subroutine columns(t)
    real(8) :: t(:, :)
    integer :: i
    !$omp parallel do
    do i = 1, size(t, 1)
      call solve(t(i, :))
    end do
  end subroutine

  elemental integer function escape(c)
    complex(8), intent(in) :: c
    complex(8) :: z
    z = 0
    do escape = 0, 5
      if (abs(z%re) > 40) exit
      z = z * z + c
    end do
  end function

  subroutine escapes(c, counts, weight)
    complex(8) :: c(:)
    integer :: counts(:), i
    integer, optional :: weight
    !$omp simd
    do i = 1, size(c)
      counts(i) = escape(c(i))
      if (present(weight)) counts(i) = counts(i) * weight
    end do
  end subroutine
end module

program lanes
  use lanes_kernels
  implicit none
  integer, parameter :: lengths(*) = [0, 1, 15, 16, 17, 63, 64, 65, 200], strides(*) = [1, -1, 2]
  integer :: length, stride

  do length = 1, size(lengths)
    do stride = 1, size(strides)
      associate (n => lengths(length), by => strides(stride))
        call check(merge(1, n, by > 0), merge(n * by, 1, by > 0), by)
      end associate
    end do
  end do
  print '(a)', 'ok'
contains
  subroutine check(first, last, by)
    integer, intent(in) :: first, last, by
    real(8) :: x(400), y(400), wanted(400), t(400, 7), solved(400, 7)
    type(particle) :: p(400), q(400)
    complex(8) :: c(400)
    integer :: counts(400), escaped(400), i, total, heaviest
    logical :: any_dead, is_taken(400)

    is_taken = .false.
    is_taken(first:last:by) = .true.
    x = [(i * 7, i = 1, 400)]
    y = -1
    wanted = merge(root(x), y, is_taken)
    call roots(x(first:last:by), y(first:last:by))
    if (any(abs(y - wanted) > 1d-9)) stop 1

    p = [(particle(i, mod(i, 5), mod(i, 23) /= 0), i = 1, 400)]
    q = p
    total = 0
    heaviest = 0
    any_dead = .false.
    call masses(p(first:last:by), total, heaviest, any_dead)
    if (any_dead .neqv. any(is_taken .and. .not. q%alive)) stop 2
    if (total /= 30 * count(is_taken .and. q%alive .and. q%kind == 2)) stop 3
    if (heaviest /= max(0, maxval(int(q%mass), is_taken .and. q%alive .and. mod(q%kind, 4) == 0))) stop 4
    where (is_taken .and. q%alive .and. mod(q%kind, 2) == 1) q%mass = root(q%mass)
    if (any(abs(p%mass - q%mass) > 1d-9)) stop 5

    t = reshape([(mod(i, 13), i = 1, size(t))], shape(t))
    solved = t
    do i = first, last, by
      call solve(solved(i, :))
    end do
    call columns(t(first:last:by, :))
    if (any(abs(t - solved) > 1d-9)) stop 6

    c = [(cmplx(mod(i, 5) - 2, mod(i, 3) - 1, 8), i = 1, 400)]
    counts = -1
    escaped = merge(escape(c), counts, is_taken)
    call escapes(c(first:last:by), counts(first:last:by))
    if (any(counts /= escaped)) stop 7
    call escapes(c(first:last:by), counts(first:last:by), 3)
    if (any(counts /= merge(3 * escaped, -1, is_taken))) stop 8
  end subroutine
end program
