! In each team of a league, regions of any size have tasks and barriers, and know their team.
! env: KMP_TEAMS_THREAD_LIMIT=64
module m
  use omp_lib
  implicit none
contains
  subroutine region(threads, barriers, team, teams)
    integer :: threads, barriers, team, teams, done, size, k
    done = 0
    !$omp parallel num_threads(max(threads, 1)) if(threads > 0) private(k)
    if (omp_get_team_num() /= team .or. omp_get_num_teams() /= teams) error stop 1
    if (omp_get_level() /= 1 .or. omp_get_num_threads() > max(threads, 1)) error stop 2
    !$omp parallel if(.false.)
    if (omp_get_team_num() /= team .or. omp_get_num_teams() /= teams) error stop 3
    !$omp end parallel
    !$omp masked
    size = omp_get_num_threads()
    !$omp end masked
    do k = 0, barriers
      !$omp task
      !$omp atomic
      done = done + 1
      !$omp end task
      if (k == barriers) exit
      !$omp barrier
    end do
    !$omp end parallel
    if (done /= size * (barriers + 1)) error stop 4
  end subroutine
  subroutine regions(round, team, teams)
    integer :: round, team, teams, k
    do k = round, round + 3
      call region(mod(k * k + k / 7, 5), mod(k / 2, 3), team, teams)
    end do
  end subroutine
end module
program p
  use m
  integer :: round
  do round = 1, 150
    call region(3, mod(round, 3), 0, 1)
    !$omp teams num_teams(1 + mod(round / 4, 2)) thread_limit(4)
    call regions(round, omp_get_team_num(), omp_get_num_teams())
    !$omp end teams
  end do
  print '(a)', 'ok'
end program
