! Array syntax on private arrays and derived types keeps its meaning when it becomes values and loops.
module bodies
  implicit none
  type :: body
    real(8) :: position(3), velocity(3), mass
  end type
  type :: counter
    integer :: hits = 7, misses
  end type
contains
  subroutine kick(b, is_parallel)
    type(body), intent(inout) :: b(:)
    logical, intent(in) :: is_parallel
    real(8) :: a(3), d(3)
    integer :: i, j
    if (is_parallel) then
      !$omp parallel do private(j, a, d)
      do i = 1, size(b)
        a = 0
        do j = 1, size(b)
          d = b(j)%position - b(i)%position
          a = a + b(j)%mass * d / (dot_product(d, d) + 1)
        end do
        b(i)%velocity = b(i)%velocity + a
      end do
    else
      do i = 1, size(b)
        do j = 1, size(b)
          d = b(j)%position - b(i)%position
          b(i)%velocity = b(i)%velocity + b(j)%mass * d / (dot_product(d, d) + 1)
        end do
      end do
    end if
  end subroutine

  ! The two sides overlap, in either direction.
  subroutine shift_columns(t, by)
    integer, intent(inout), target :: t(:, :)
    integer, intent(in) :: by
    integer, pointer :: from(:), to(:)
    integer :: j
    !$omp parallel do private(from, to)
    do j = 1, size(t, 2)
      from => t(3:12, j)
      to => t(3 + by:12 + by, j)
      to(:) = from
    end do
  end subroutine

  subroutine rows_through_work(t)
    integer, intent(inout) :: t(:, :)
    integer :: work(size(t, 2)), i
    !$omp parallel do private(work)
    do i = 1, size(t, 1)
      work(size(work):1:-1) = t(i, :)
      t(i, :) = work
    end do
  end subroutine

  subroutine reset(c)
    type(counter), intent(out) :: c
    c%misses = 1
  end subroutine
end module

program main
  use bodies
  implicit none
  type(body) :: b(53), expected(53)
  type(counter) :: c(40)
  integer :: t(14, 30), u(14, 30), i, by
  b = [(body([sin(1d0 * i), cos(3d0 * i), 0.1d0 * i], 0d0, 1d0 / i), i = 1, 53)]
  expected = b
  call kick(b, .true.)
  call kick(b(53:1:-2), .true.)
  call kick(expected, .false.)
  call kick(expected(53:1:-2), .false.)
  do i = 1, 53
    if (any(abs(b(i)%velocity - expected(i)%velocity) > 1d-11)) stop 1
  end do

  do by = -2, 2
    t = reshape([(i, i = 1, size(t))], shape(t))
    u = t
    u(3 + by:12 + by, :) = t(3:12, :)
    call shift_columns(t, by)
    if (any(t /= u)) stop 2
  end do
  call rows_through_work(t)
  if (any(t /= u(:, 30:1:-1))) stop 3

  c%hits = 0
  !$omp parallel do
  do i = 1, size(c)
    if (mod(i, 2) == 0) call reset(c(i))
    if (mod(i, 2) == 1) c(i) = counter(misses=i)
  end do
  if (any(c%hits /= 7)) stop 4
  print '(a)', 'ok'
end program
