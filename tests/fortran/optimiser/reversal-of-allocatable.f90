! An array on the heap is not taken for flang's temporary, which would overlap nothing.
module m
contains
  subroutine flip(w, n)
    integer :: n
    real(8) :: w(n)
    w(n:1:-1) = w
  end subroutine
  subroutine run(n, m, x)
    integer :: n, m, i, j
    real(8) :: x(m, n)
    !$omp parallel do private(j)
    do i = 1, n
      block
        real(8), allocatable :: w(:)
        allocate(w(m))
        do j = 1, m; w(j) = x(j, i); end do
        call flip(w, m)
        do j = 1, m; x(j, i) = w(j) / i; end do
      end block
    end do
  end subroutine
end module
program p
  use m
  real(8) :: x(6, 3)
  x = spread([1, 2, 3, 4, 5, 6], 2, 3)
  call run(3, 6, x)
  if (any(x(:, 1) /= [6, 5, 4, 3, 2, 1])) error stop 'wrong'
  print '(a)', 'ok'
end
