! A private copy of an equivalenced array has room for the whole array.
program lastprivate_equivalenced_array
  implicit none
  integer :: words(300), head, i
  equivalence (words(1), head)
  words = 0
  !$omp parallel do lastprivate(words)
  do i = 1, 12
    words = 2*i
  end do
  if (any(words /= 24)) error stop 1
  print '(a)', 'ok'
end program
