! Iterations of a mapped DO CONCURRENT do not meet in a temporary with two names, or in a NAMELIST.
! repair: concurrent-locals
! flags: -fopenmp -fdo-concurrent-to-openmp=host
program main
  implicit none
  interface
    pure integer function team_size() bind(c, name='omp_get_num_threads')
    end function
  end interface
  type pair
    integer, pointer :: p(:), q(:)
  end type
  integer, parameter :: n = 20000
  integer :: a(n), threads(n), e(n + 1), f(n), i, x
  integer, target :: w(n + 1)
  integer, pointer :: p(:), q(:)
  type(pair) :: both
  character(16) :: lines(n)
  equivalence(e(2), f(1))
  namelist /group/ x
  p => w; q => w(2:); both = pair(p, q)
  do concurrent(i=1:n)
    p(i) = i; q(i) = -i
    a(i) = p(i); threads(i) = team_size()
  end do
  call check(1)
  do concurrent(i=1:n)
    both%p(i) = i; both%q(i) = -i
    a(i) = both%p(i); threads(i) = team_size()
  end do
  call check(2)
  do concurrent(i=1:n)
    w(i) = i; q(i) = -i
    a(i) = w(i); threads(i) = team_size()
  end do
  call check(3)
  do concurrent(i=1:n)
    e(i) = i; f(i) = -i
    a(i) = e(i); threads(i) = team_size()
  end do
  call check(4)
  do i = 1, n
    write (lines(i), '(a, i0, a)') '&group x=', i, '/'
  end do
  do concurrent(i=1:n)
    read (lines(i), nml=group)
    a(i) = x; threads(i) = team_size()
  end do
  call check(5)
  call through_dummies(w(:n), w(2:))
  call check(6)
  print '(a)', 'ok'
contains
  subroutine through_dummies(u, v)
    integer, target :: u(:), v(:)
    integer :: j
    do concurrent(j=1:n)
      u(j) = j; v(j) = -j
      a(j) = u(j); threads(j) = team_size()
    end do
  end subroutine

  ! The iterations would meet too seldom for the values alone to show it.
  subroutine check(code)
    integer, intent(in) :: code
    integer :: k
    if (any(a /= [(k, k=1, n)]) .or. any(threads /= 1)) error stop code
    a = 0
  end subroutine
end program
