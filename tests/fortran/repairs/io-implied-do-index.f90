! The index of an implied DO in an output list is private in the region around it.
program io_implied_do_index
  implicit none
  integer :: digits(6), k, i
  character(6) :: text
  digits = [1, 2, 3, 4, 5, 6]; k = -7
  !$omp parallel do private(text)
  do i = 1, 20000
    write (text, '(6i1)') (digits(k), k=1, 6)
    if (text /= '123456') error stop 1
  end do
  if (k /= -7) error stop 2
  print '(a)', 'ok'
end program
