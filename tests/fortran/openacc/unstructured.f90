! A loop with CYCLE, SELECT CASE or an inner EXIT is still shared among all gangs.
! repair: unstructured-loops
program unstructured
  use omp_lib
  implicit none
  integer, parameter :: n = 30001
  integer :: hits(n), who(n), grid(7, 900), total, step, i, j
  hits = 0; who = 0; total = 0
  !$acc parallel loop reduction(+:total)
  do i = 1, n
    who(i) = omp_get_thread_num()
    if (mod(i, 3) == 0) then
      total = total + 1
      cycle
    end if
    select case (mod(i, 3))
    case (1)
      hits(i) = hits(i) + 1
    case default
      hits(i) = hits(i) + 2
    end select
  end do
  if (any(hits /= [(mod(i, 3), i=1, n)]) .or. total /= 10000) error stop 1
  call all_took_part(2)

  hits = 0; step = command_argument_count() - 2
  !$acc parallel loop gang vector
  do i = n, 2, step
    who(i) = omp_get_thread_num()
    j = 0
    do while (.true.)
      j = j + 1
      if (j == 3) exit
    end do
    hits(i) = hits(i) + j
  end do
  if (any(hits(3::2) /= 3) .or. sum(hits) /= 45000) error stop 3
  call all_took_part(4)

  grid = 0
  !$acc parallel loop collapse(2)
  do i = 1, 900
    do j = 1, 7
      select case (j)
      case (2)
        cycle
      end select
      grid(j, i) = grid(j, i) + i
    end do
  end do
  if (any(grid(2, :) /= 0) .or. sum(grid) /= 6*450*901) error stop 5

  !$acc kernels
  !$acc loop independent
  do i = 1, n
    who(i) = omp_get_thread_num()
    do j = 1, 9
      if (j > mod(i, 4)) exit
    end do
    hits(i) = j
  end do
  !$acc end kernels
  if (any(hits /= [(mod(i, 4) + 1, i=1, n)])) error stop 6
  call all_took_part(7)
  print '(a)', 'ok'
contains
  subroutine all_took_part(code)
    integer :: code
    if (maxval(who) /= omp_get_max_threads() - 1) error stop code
    who = 0
  end subroutine
end program
