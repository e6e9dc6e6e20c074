! Atomics hold across gangs, for every type, and a read converts its value as an assignment does.
program atomics
  implicit none
  integer, parameter :: n = 100001
  integer :: next, ticket, tickets(n), truncated, i
  real :: half
  real(8) :: total
  complex :: z
  logical :: flipped, written
  next = 0; tickets = 0; total = 0; z = 0; flipped = .false.; written = .false.; half = 7.5
  !$acc parallel loop copy(next, total, z, flipped, written) private(ticket)
  do i = 1, n
    !$acc atomic capture
    next = next + 1
    ticket = next
    !$acc end atomic
    tickets(ticket) = tickets(ticket) + 1
    !$acc atomic update
    total = total + 0.5d0
    !$acc atomic update
    z = z + (1, -1)
    !$acc atomic update
    flipped = flipped .neqv. .true.
    !$acc atomic write
    written = .true.
  end do
  if (any(tickets /= 1) .or. total /= n/2d0 .or. z /= cmplx(n, -n)) error stop 1
  if (.not. (flipped .and. written)) error stop 2
  !$acc serial copy(truncated, total)
  !$acc atomic read
  truncated = half
  !$acc atomic read
  total = next
  !$acc end serial
  if (truncated /= 7 .or. total /= n) error stop 3
  print '(a)', 'ok'
end program
