! Each lane of a simd loop has its own BLOCK array, also when the declaration is on the line of the BLOCK.
! repair: block-scopes block-variables dummy-sizes
program main
  implicit none
  integer, parameter :: n = 1024
  integer :: pick(n), a(n), b(n), i
  pick = [(1 + mod(i / 3, 2), i = 1, n)]
  a = [(i, i = 1, n)]
  call choose(n - command_argument_count(), pick, a, b)
  if (any(b /= merge(a, -a, pick == 1))) error stop 1
  print '(a)', 'ok'
contains
  subroutine choose(n, pick, a, b)
    integer :: n, pick(n), a(n), b(n), i
    !$omp simd
    do i = 1, n
      block; integer :: both(2)
        both(1) = a(i)
        both(2) = -a(i)
        b(i) = both(pick(i))
      end block
    end do
  end subroutine choose
end program main
