! Lanes use no index of an iteration that the program stops before.
module m
contains
  subroutine seek(id, b, c)
    integer :: id(100), j
    real(8) :: b(*), c(*), t
    do j = 1, 100
      t = sqrt(b(id(j))) / 3
      if (t > 1d5) then
        print '(a)', 'ok'
        stop
      end if
      c(j) = t / (1 + t * t) / (2 + t)
    end do
  end subroutine
  subroutine run(id, b, c)
    integer :: id(100), i
    real(8) :: b(*), c(*)
    !$omp parallel do
    do i = 1, 1
      call seek(id, b, c)
    end do
  end subroutine
end module
program p
  use m
  integer :: id(100)
  real(8) :: b(19), c(100)
  id = 1000000000; id(:19) = [(j, j = 1, 19)]
  b = 1; b(19) = 1d30
  call run(id, b, c)
end
