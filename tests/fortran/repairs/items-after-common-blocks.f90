! copyin and copyprivate copy every kind of item that follows a common block.
! repair: common-blocks
program main
  implicit none
  integer :: first, second(3), wrong, own
  character(4) :: word
  integer, allocatable, save :: grown(:), gone(:)
  real, save :: plain
  common /one/ first
  common /two/ second, word
  !$omp threadprivate(/one/, /two/, grown, gone, plain)
  wrong = 0
  !$omp parallel
  first = 0; second = 0; word = ''; plain = 0; gone = [1]
  !$omp end parallel
  first = 1; second = [2, 3, 4]; word = 'five'; plain = 6; grown = [7, 8]
  deallocate (gone)
  !$omp parallel copyin(/one/, plain, &
  !$omp& /two/, grown, gone) reduction(+: wrong) private(own)
  if (first + sum(second) + plain + sum(grown) /= 31 .or. word /= 'five') wrong = 1
  if (allocated(gone)) wrong = 1
  !$omp barrier
  !$omp single
  first = -1; second = -2; word = 'nine'; own = 9; grown = [1, 2, 3]
  !$omp end single copyprivate(/one/, own, /two/, grown)
  if (first + sum(second) + own + sum(grown) /= 8 .or. word /= 'nine') wrong = 1
  !$omp end parallel
  if (wrong /= 0) error stop 1
  print '(a)', 'ok'
end program
