! Only serial code divides by zero, in a loop whose fork is hoisted.
module m
  real(8) :: a(1000) = 0, x, y
contains
  subroutine steps(d, n)
    real(8), value :: d
    integer, value :: n
    do k = 1, n
      x = 1 / d
      !$omp parallel do
      do i = 1, 1000
        a(i) = a(i) + 1
      end do
    end do
    do k = 1, n
      y = log10(d)
      !$omp parallel do
      do i = 1, 1000
        a(i) = a(i) + 1
      end do
    end do
  end subroutine
end module

program p
  use m
  use omp_lib
  use ieee_exceptions
  real(8), volatile :: zero = 0
  logical :: raised
  !$omp parallel
  call ieee_set_flag(ieee_divide_by_zero, .false.)
  !$omp end parallel
  call steps(zero, 50 + command_argument_count())
  !$omp parallel private(raised)
  call ieee_get_flag(ieee_divide_by_zero, raised)
  if (raised .and. omp_get_thread_num() > 0) error stop 1
  !$omp end parallel
  if (x < huge(x)) error stop 2
  print '(a)', 'ok'
end program
