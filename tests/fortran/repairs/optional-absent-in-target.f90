! A target region may mention an absent optional scalar under a test of its presence.
program optional_absent_in_target
  implicit none
  integer :: r(20)
  call work(r, 5)
  if (any(r /= 5)) error stop 1
  call work(r)
  if (any(r /= 1)) error stop 2
  print '(a)', 'ok'
contains
  subroutine work(r, bias)
    integer :: r(20), i
    integer, optional :: bias
    !$omp target teams distribute parallel do map(from:r)
    do i = 1, 20
      r(i) = 1
      if (present(bias)) r(i) = bias
    end do
  end subroutine
end program
