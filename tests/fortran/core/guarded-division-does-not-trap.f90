! Only thread 0 divides. The others hold a zero, and halt on a division by it.
! only: x86_64
module guarded
  implicit none
  real(8) :: masked_result, guarded_result, logarithm, power
contains
  subroutine repeat(divisor, times)
    real(8), value :: divisor
    integer :: times, k
    do k = 1, times
      !$omp masked
      call invert(divisor, masked_result)
      !$omp end masked
      if (divisor /= 0) guarded_result = 1 / sqrt(divisor)
      if (divisor /= 0) logarithm = log(divisor) + divisor**(-3)
      if (divisor /= 0) power = 0d0**(int(divisor) - 1)
      !$omp barrier
    end do
  end subroutine

  subroutine invert(divisor, result)
    real(8) :: divisor, result
    result = 1 / divisor
  end subroutine
end module

program main
  use guarded
  use ieee_exceptions
  use omp_lib
  implicit none
  !$omp parallel
  call ieee_set_halting_mode(ieee_divide_by_zero, .true.)
  call repeat(merge(4d0, 0d0, omp_get_thread_num() == 0), 500)
  !$omp end parallel
  if (masked_result /= 0.25d0 .or. guarded_result /= 0.5d0) error stop 1
  if (abs(logarithm - 1.40192d0) > 1d-4 .or. power /= 0) error stop 2
  print '(a)', 'ok'
end program
