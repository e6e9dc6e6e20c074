! Counts the nodes of a random, deep and skewed tree, with one task for each node.
! A node has four children just under a quarter of the time, so most subtrees die out at once,
! a few are huge, and nothing tells them apart beforehand.
module search
  implicit none
  integer, parameter :: children = 4
  integer(8), parameter :: states = 2_8**32
contains
  ! Stands for the work of evaluating a node.
  pure integer(8) function child_state(parent, child) result(state)
    integer(8), intent(in) :: parent
    integer, intent(in) :: child
    integer :: round
    state = parent
    do round = 1, 100
      state = iand((ieor(state, shiftr(state, 16)) + child)*1540483477_8, states - 1)
    end do
  end function child_state

  recursive integer function count_nodes(state, fertility) result(nodes)
    integer(8), intent(in) :: state
    real(8), intent(in) :: fertility
    integer :: below(children), child
    nodes = 1
    if (state >= fertility*states) return
    do child = 1, children
      !$omp task shared(below)
      below(child) = count_nodes(child_state(state, child), fertility)
      !$omp end task
    end do
    !$omp taskwait
    nodes = nodes + sum(below)
  end function count_nodes
end module search

program tree
  use search
  implicit none
  integer, parameter :: expected = 1502921  ! as counted without OpenMP
  integer(8) :: root
  integer :: nodes
  root = 2585 + command_argument_count()  ! keeps the tree unknown at compile time
  !$omp parallel
  !$omp single
  nodes = count_nodes(root, 0.2499d0)
  !$omp end single
  !$omp end parallel
  if (nodes /= expected) error stop
  print '(a)', 'ok'
end program tree
