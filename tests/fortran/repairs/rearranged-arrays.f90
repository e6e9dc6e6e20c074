! CSHIFT, EOSHIFT and RESHAPE are right for any lower bounds, also in a file that has no directive.
! repair: rearranged-arrays
module shifts
  implicit none
contains
  subroutine check(row, grid, words)
    integer :: row(0:), grid(-1:, 3:)
    character(*) :: words(0:)
    if (any(cshift(row, 1) /= [2, 3, 4, 5, 6, 1])) error stop 1
    if (any(eoshift(row, -2) /= [0, 0, 1, 2, 3, 4])) error stop 2
    if (any(cshift(grid, [1, 2], dim=1) /= reshape([2, 3, 1, 6, 4, 5], [3, 2]))) error stop 3
    if (any(cshift(words, 1) /= ['cd', 'ab'])) error stop 4
    if (any(reshape(grid, [6]) /= row)) error stop 8
    if (any(reshape(row, [9], pad=row) /= [1, 2, 3, 4, 5, 6, 1, 2, 3])) error stop 9
  end subroutine
end module

program main
  use shifts
  implicit none
  integer, target :: plain(6) = [1, 2, 3, 4, 5, 6]
  integer, allocatable :: owned(:)
  integer, pointer :: viewed(:, :)
  integer, volatile :: fixed(0:5)
  call check(plain, reshape(plain, [3, 2]), ['ab', 'cd'])
  allocate (owned(-2:3), source=plain)
  owned = cshift(owned, -1)
  if (any(owned /= [6, 1, 2, 3, 4, 5])) error stop 5
  viewed(0:2, 0:1) => plain
  if (any(eoshift(viewed, 1) /= reshape([2, 3, 0, 5, 6, 0], [3, 2]))) error stop 6
  fixed = plain
  if (any(cshift(fixed, 2) /= [3, 4, 5, 6, 1, 2])) error stop 7
  print '(a)', 'ok'
end program
