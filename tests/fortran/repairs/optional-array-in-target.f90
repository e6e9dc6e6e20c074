! A target region may mention an absent assumed-shape array under a test of its presence.
program optional_array_in_target
  implicit none
  integer :: r(20)
  call work(r)
  if (any(r /= 1)) error stop 1
  print '(a)', 'ok'
contains
  subroutine work(r, weights)
    integer :: r(20), i
    integer, optional :: weights(:)
    !$omp target teams distribute parallel do map(from:r)
    do i = 1, 20
      r(i) = 1
      if (present(weights)) r(i) = weights(i)
    end do
  end subroutine
end program
