! A block that prints sees what the iteration before has left in a private array.
subroutine run(n, a, b, c)
  integer :: n, i, j
  real(8) :: a(n), b(n), c(n), w(40), t
  character(len=80) :: message
  w = 0
  !$omp parallel do firstprivate(w) private(j, t) schedule(static) num_threads(1)
  do i = 1, n
    if (b(i) < 0) then
      write (message, *) 'bad input at', i, 'after', w(3)
      c(i) = w(3)
    end if
    do j = 1, 40; w(j) = a(i) * j; end do
    t = 0
    do j = 1, 40; t = t / b(i) + w(41 - j); end do
    a(i) = t
  end do
end
program p
  real(8) :: a(100), b(100), c(100)
  a = [(i, i = 1, 100)]; b = 2; b(33) = -2; c = 0
  call run(100, a, b, c)
  if (c(33) /= 96) error stop 'wrong'
  print '(a)', 'ok'
end
