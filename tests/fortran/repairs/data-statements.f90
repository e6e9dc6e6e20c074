! A DATA statement in a construct gives its values, in a BLOCK or not.
! repair: data-statements
program data_statements
  implicit none
  integer :: got(4), i, k, last, first, second
  !$omp parallel do
  do i = 1, 4
    block
      integer, parameter :: n = 2
      integer :: table(n, n)
      data table(1, 1), table(1, 2) /2*3/
      data (table(2, k), k = 1, n) /4, 5/
      got(i) = sum(table)*i
    end block
    if (i > 0) then
      got(i) = got(i) + last
    end if
    data last /100/
  end do
  if (any(got /= [115, 130, 145, 160])) error stop 1

  !$omp parallel sections
  !$omp section
  got(1) = first + second
  data first /1/; data second /2/
  !$omp section
  block
    integer :: x, y
    data x /7/; data y /8/
    got(2) = x*y
  end block
  !$omp section
  block
    integer :: included
    include 'data-statements.inc'
    got(3) = included
  end block
  !$omp end parallel sections
  if (any(got(:3) /= [3, 56, 9])) error stop 2
  call from_other_files
  print '(a)', 'ok'
end program

subroutine from_other_files
  implicit none
  integer :: included, got(2)
  character(8) :: dataset
  !$omp parallel
  !$omp masked
  dataset = char(65)//'.dat'
  got(1) = included
  !$omp end masked
  include 'data-statements.inc'

  !$omp end parallel
  !$omp task shared(got)
  block
    integer, save :: included
    include 'data-statements.inc'
    got(2) = included
  end block
  !$omp end task
  !$omp taskwait
  if (any(got /= 9) .or. dataset /= 'A.dat') error stop 3
end subroutine
