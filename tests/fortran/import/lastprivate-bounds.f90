! The last iteration is found from the bounds as they were on entry, and without overflow.
! repair: lastprivate
program p
  implicit none
  integer :: i, j, n, x, a(2)
  character(4) :: word
  n = 10
  !$omp simd lastprivate(x, word)
  do i = 1, n
    x = i * i
    word = 'w' // achar(47 + i)
  end do
  if (i /= 11 .or. x /= 100 .or. word /= 'w9') error stop 1
  !$omp parallel do lastprivate(a) schedule(dynamic)
  do i = huge(i) - 7, huge(i) - 1, 3
    a = [i, -i]
  end do
  if (a(1) /= huge(i) - 1) error stop 2
  !$omp do lastprivate(x, j) collapse(2)
  do i = 1, n
    do j = 9, 1, -n / 5
      x = 100 * i + j
      if (i == 9) n = 3
    end do
  end do
  if (x /= 1001 .or. j /= -1) error stop 3
  !$omp teams distribute parallel do simd lastprivate(x) num_teams(2)
  do i = 20, 2, -3
    x = i
  end do
  if (x /= 2) error stop 4
  print '(a)', 'ok'
end program
