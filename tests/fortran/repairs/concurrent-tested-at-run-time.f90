! A mapped DO CONCURRENT is shared whenever no iteration can read back what another has written.
! repair: concurrent-locals
! flags: -fopenmp -fdo-concurrent-to-openmp=host
module concurrent_state
  integer :: current
contains
  pure integer function get_current()
    get_current = current
  end function
end module

program main
  use concurrent_state
  implicit none
  interface
    pure integer function team_size() bind(c, name='omp_get_num_threads')
    end function
    integer function most_threads() bind(c, name='omp_get_max_threads')
    end function
  end interface
  type fields
    integer :: row(8), grid(2, 8)
    integer, pointer :: p(:), q(:)
  end type
  integer :: threads(8, 8), a(200), order(8), i, j, k, n
  integer, target :: x(16), y(16), t
  integer, pointer :: p(:), q(:), alias
  type(fields) :: f
  n = 8; a = 0; threads = 0; order = [(9 - i, i=1, 8)]

  do concurrent(i=1:n)
    a(order(i)) = a(order(i)) + i
    threads(i, 1) = team_size() + 0*a(order(i))
  end do
  call check(all(a(:8) == order), .true., 1)

  do concurrent(i=1:n)
    a(2*i) = i; a(2*i + 1) = a(2*i); a(2*i + 2) = a(2*i + 1)
    threads(i, 1) = team_size()
  end do
  call check(a(17) == 8, .false., 2)
  do concurrent(i=1:n)
    a(2*i) = i; a(2*i + 1) = a(2*i); a(2*i + 10*n) = a(2*i + 1)
    threads(i, 1) = team_size()
  end do
  call check(a(96) == 8, .true., 3)

  ! Rows of 8 overlap if they start 7 apart.
  do n = 7, 9
    do concurrent(i=1:8, j=8:1:-1)
      k = i + n*(j - 1)
      a(k) = i*j
      threads(i, j) = team_size() + a(k) - i*j
    end do
    call check(a(1) == 1, n >= 8, 4)
  end do

  call through_pointers(x(:8), y(:8), .true.)
  call through_pointers(x(:8), x(16:9:-1), .true.)
  call through_pointers(x(:8), x(15:8:-1), .false.)

  f%p => x; f%q => y
  do concurrent(i=1:8)
    f%row(i) = i; f%grid(:, i) = f%row(i); f%p(i) = f%grid(2, i); f%q(i) = f%p(i)
    threads(i, 1) = team_size()
  end do
  call check(y(8) == 8, .true., 7)

  ! A copy of these scalars would hide them.
  alias => t
  do concurrent(i=1:8)
    t = i
    a(i) = alias
  end do
  do concurrent(i=1:8)
    current = i
    a(i) = a(i) + get_current()
  end do
  if (any(a(:8) /= [(2*i, i=1, 8)])) error stop 8
  print '(a)', 'ok'
contains
  subroutine through_pointers(u, v, are_apart)
    integer, target :: u(:), v(:)
    logical :: are_apart
    integer :: i
    p => u; q => v
    do concurrent(i=1:8)
      p(i) = i; q(i) = -i
      threads(i, 1) = team_size() + q(i) + i
    end do
    call check(u(1) == 1, are_apart, 5)
    do concurrent(i=1:8)
      u(i) = i; v(i) = -i
      threads(i, 1) = team_size() + v(i) + i
    end do
    call check(u(1) == 1, are_apart, 6)
  end subroutine

  subroutine check(is_right, is_shared, code)
    logical :: is_right, is_shared
    integer :: code
    if (.not. is_right .or. any(threads(:, 1) /= merge(most_threads(), 1, is_shared))) error stop code
    threads = 0
  end subroutine
end program
