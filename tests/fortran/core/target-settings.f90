! A target region starts with the settings of the task that meets it, and its changes end with it.
! only: x86_64
module m
  use omp_lib
  use ieee_arithmetic
  implicit none
contains
  subroutine expect(threads, dynamic, levels, schedule, chunk, allocator, device)
    integer :: threads, levels, chunk, device, own_chunk
    logical :: dynamic
    integer(omp_sched_kind) :: schedule, own_schedule
    integer(omp_allocator_handle_kind) :: allocator
    call omp_get_schedule(own_schedule, own_chunk)
    if (omp_get_max_threads() /= threads .or. (omp_get_dynamic() .neqv. dynamic)) error stop 1
    if (omp_get_max_active_levels() /= levels .or. omp_get_default_device() /= device) error stop 2
    if (own_schedule /= schedule .or. own_chunk /= chunk) error stop 3
    if (omp_get_default_allocator() /= allocator) error stop 4
  end subroutine
  subroutine set(threads, dynamic, levels, schedule, chunk, allocator, device)
    integer :: threads, levels, chunk, device
    logical :: dynamic
    integer(omp_sched_kind) :: schedule
    integer(omp_allocator_handle_kind) :: allocator
    call omp_set_num_threads(threads)
    call omp_set_dynamic(dynamic)
    call omp_set_max_active_levels(levels)
    call omp_set_schedule(schedule, chunk)
    call omp_set_default_allocator(allocator)
    call omp_set_default_device(device)
  end subroutine
  subroutine inside()
    type(ieee_round_type) :: mode
    call ieee_get_rounding_mode(mode)
    if (mode /= ieee_up) error stop 5
    if (omp_get_level() /= 0 .or. omp_in_parallel()) error stop 6
    call expect(3, .false., 2, omp_sched_guided, 5, omp_default_mem_alloc, 0)
    call set(5, .true., 4, omp_sched_dynamic, 9, omp_low_lat_mem_alloc, -1)
  end subroutine
  subroutine check()
    integer :: round
    call ieee_set_rounding_mode(ieee_up)
    call set(3, .false., 2, omp_sched_guided, 5, omp_default_mem_alloc, 0)
    do round = 1, 3
      !$omp target
      call inside()
      !$omp end target
      !$omp target nowait
      call inside_later()
      !$omp end target
      !$omp taskwait
      call expect(3, .false., 2, omp_sched_guided, 5, omp_default_mem_alloc, 0)
    end do
  end subroutine
  subroutine inside_later()
    if (omp_get_max_threads() /= 3 .or. omp_get_level() /= 0) error stop 7
    call omp_set_num_threads(6)
  end subroutine
end module
program p
  use m
  call check()
  !$omp task
  call check()
  !$omp end task
  !$omp parallel
  call check()
  !$omp end parallel
  print '(a)', 'ok'
end program
