! The lock of a reduction outlasts a hard pause.
program p
  use omp_lib
  implicit none
  real(8) :: s(300)
  integer :: k, status
  do k = 1, 2
    s = 0
    !$omp parallel reduction(+:s) num_threads(2)
    s = s + 1
    !$omp end parallel
    if (any(s /= 2)) error stop 1
    status = omp_pause_resource_all(omp_pause_hard)
  end do
  print '(a)', 'ok'
end
