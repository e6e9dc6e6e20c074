! A task copies a BLOCK's variables of any size and type, and a module's that an inner task uses.
! repair: data-sharing
module m
  implicit none
  type bag
    integer, allocatable :: c(:)
  end type
  type, extends(bag) :: tagged
    integer :: tag = 7
  end type
  integer :: g, original
end module
program main
  use m, renamed => original
  implicit none
  integer, parameter :: n = 40
  integer :: got(n), i, j
  !$omp parallel private(g, renamed)
  !$omp single
  do i = 1, n
    block
      integer :: automatic(0:i), shifted(-1:1)
      character(i) :: text, texts(2)
      character(:), allocatable :: deferred
      class(bag), allocatable :: object, nothing
      class(*), allocatable :: anything
      type(bag) :: one, two(2)
      type(bag), allocatable :: many(:)
      integer, volatile :: watched, watched_row(i)
      integer, volatile, allocatable :: watched_list(:)
      watched = i; watched_row = i; watched_list = [i]
      automatic = i; shifted = [1, 2, 3]; text = 'a'; texts = 'b'; deferred = 'abc'
      one%c = [i]; two = one; many = two
      allocate (tagged :: object)
      object%c = [i]
      allocate (anything, source=i)
      !$omp task
      if (any(automatic /= i) .or. ubound(automatic, 1) /= i .or. shifted(-1) /= 1) error stop 1
      if (text /= 'a' .or. len(text) /= i .or. any(texts /= 'b')) error stop 2
      if (deferred /= 'abc' .or. allocated(nothing) .or. .not. allocated(anything)) error stop 3
      if (any([one%c, two(2)%c, many(2)%c, object%c] /= i)) error stop 4
      if (.not. same_type_as(object, tagged())) error stop 5
      automatic = -1; shifted = -1; text = 'z'; texts = 'z'; deferred = 'longer'
      one%c = -1; two(2)%c = -1; many(2)%c = -1; object%c = -1
      deallocate (anything)
      if (any([watched, watched_row, watched_list] /= i)) error stop 18
      watched = -1; watched_row = -1; watched_list = -1
      !$omp task
      if (any(automatic /= -1) .or. one%c(1) /= -1 .or. text /= 'z') error stop 6
      automatic = -2; one%c = -2; text = 'y'
      !$omp end task
      !$omp taskwait
      if (any(automatic /= -1) .or. one%c(1) /= -1 .or. text /= 'z') error stop 7
      !$omp end task
      !$omp taskloop grainsize(1)
      do j = 1, 4
        if (automatic(0) /= i .or. one%c(1) /= i .or. deferred /= 'abc') error stop 8
        automatic(0) = -j; one%c = -j; deferred = 'x'
      end do
      ! The other tasks may outlive the BLOCK.
      if (mod(i, 2) == 0) then
        !$omp taskwait
      end if
      if (any(automatic /= i) .or. shifted(-1) /= 1 .or. .not. allocated(anything)) error stop 9
      if (text /= 'a' .or. any(texts /= 'b') .or. deferred /= 'abc') error stop 10
      if (any([one%c, two(2)%c, many(2)%c, object%c] /= i)) error stop 11
      if (any([watched, watched_row, watched_list] /= i)) error stop 19
    end block
  end do
  do i = 1, n
    g = i
    !$omp task
    !$omp task
    got(i) = g
    !$omp end task
    !$omp end task
  end do
  g = -1
  renamed = 1
  !$omp task shared(renamed)
  !$omp task shared(renamed)
  renamed = 2
  !$omp end task
  !$omp taskwait
  !$omp task firstprivate(renamed)
  if (renamed /= 2) error stop 12
  !$omp end task
  !$omp end task
  !$omp taskwait
  if (renamed /= 2) error stop 13
  !$omp end single
  !$omp end parallel
  if (any(got /= [(j, j=1, n)])) error stop 14
  call private_automatic(3)
  print '(a)', 'ok'
contains
  subroutine private_automatic(length)
    integer, intent(in) :: length
    integer :: a(2:length), fixed(0:3), k
    character(length) :: word, words(2)
    type(bag) :: own
    !$omp parallel private(a, fixed, word, words, own)
    !$omp single
    do k = 1, n
      a = k; fixed = [1, 2, 3, 4]; word = 'abc'; words = 'de'; own%c = [k]
      !$omp task
      !$omp task
      got(k) = a(2) + a(length)
      if (lbound(a, 1) /= 2 .or. fixed(0) /= 1 .or. own%c(1) /= a(2)) error stop 16
      if (word /= 'abc' .or. any(words /= 'de')) error stop 17
      !$omp end task
      !$omp end task
    end do
    a = -1; fixed = -1; word = 'z'; words = 'z'; own%c = -1
    !$omp end single
    !$omp end parallel
    if (any(got /= [(2*k, k=1, n)])) error stop 15
  end subroutine
end program
