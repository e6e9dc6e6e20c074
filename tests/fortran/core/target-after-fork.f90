! The child of a `fork` starts spare threads of its own. qemu cannot do that.
! only: x86_64
program p
  implicit none
  interface
    integer function fork() bind(c)
    end function
    integer function wait(status) bind(c)
      integer :: status
    end function
    integer function alarm(seconds) bind(c)
      integer, value :: seconds
    end function
  end interface
  integer :: status, ignored
  call work()
  if (fork() == 0) then
    ignored = alarm(30)
    call work()
  else
    ignored = wait(status)
    if (status /= 0) error stop 1
    print '(a)', 'ok'
  end if
contains
  subroutine work()
    integer :: i, j, n, a(2)
    !$omp parallel do num_threads(2) private(n)
    do j = 1, 2
      n = 0
      !$omp target parallel do reduction(+:n) map(tofrom:n) num_threads(1)
      do i = 1, 10
        n = n + 1
      end do
      a(j) = n
    end do
    if (any(a /= 10)) error stop 2
  end subroutine
end
