! The device memory routines work on the initial device, and fail on one that does not exist.
program p
  use omp_lib
  use iso_c_binding
  implicit none
  integer, parameter :: z = c_size_t
  integer(4), target :: a(4, 5, 6), b(3, 4, 5), wanted(3, 4, 5)
  integer(4), pointer :: view(:)
  integer(omp_depend_kind) :: none(1)
  type(c_ptr) :: m
  integer :: host, i
  host = omp_get_initial_device()
  a = reshape([(i, i = 1, size(a))], shape(a))

  if (c_associated(omp_target_alloc(0_z, host))) error stop 1
  if (c_associated(omp_target_alloc(8_z, host + 1))) error stop 2
  m = omp_target_alloc(16_z, host)
  call c_f_pointer(m, view, [4])
  if (.not. c_associated(omp_target_memset(m, 1, 16_z, host), m)) error stop 3
  if (.not. c_associated(omp_target_memset_async(m, 0, 4_z, host, 0), m)) error stop 4
  if (omp_target_memcpy(m, c_loc(a), 4_z, 4_z, 8_z, host, -1) /= 0) error stop 5
  if (omp_target_memcpy_async(m, c_loc(a), 4_z, 8_z, 40_z, host, host, 0) /= 0) error stop 6
  if (omp_target_memcpy(m, c_loc(a), 16_z, 0_z, 0_z, host, host + 1) == 0) error stop 7
  if (any(view /= [0, 3, 11, 16843009])) error stop 8

  if (omp_target_is_present(c_loc(a), host) == 0) error stop 9
  if (omp_target_is_accessible(c_loc(a), 4_z, host) == 0) error stop 10
  if (.not. c_associated(omp_get_mapped_ptr(c_loc(a), host), c_loc(a))) error stop 11
  if (c_associated(omp_get_mapped_ptr(c_loc(a), host + 1))) error stop 12
  if (omp_target_associate_ptr(c_loc(a(2, 1, 1)), c_loc(a), 4_z, 4_z, host) /= 0) error stop 13
  if (omp_target_disassociate_ptr(c_loc(a(2, 1, 1)), host) /= 0) error stop 14
  if (omp_target_associate_ptr(c_loc(a), m, 4_z, 0_z, host) == 0) error stop 15
  call omp_target_free(m, host)
  call omp_target_free(c_null_ptr, host)

  b = 0; wanted = 0
  wanted(2:3, 1:3, 2:5) = a(3:4, 2:4, 3:6)
  if (omp_target_memcpy_rect(c_loc(b), c_loc(a), 4_z, 3, [4_z, 3_z, 2_z], [1_z, 0_z, 1_z], &
      [2_z, 1_z, 2_z], [5_z, 4_z, 3_z], [6_z, 5_z, 4_z], host, host) /= 0) error stop 16
  wanted(1:2, 1, 1) = a(2:3, 1, 1)
  if (omp_target_memcpy_rect_async(c_loc(b), c_loc(a), 4_z, 1, [2_z], [0_z], [1_z], [60_z], &
      [120_z], host, host, 0, none) /= 0) error stop 17
  if (any(b /= wanted)) error stop 18
  if (omp_target_memcpy_rect(c_null_ptr, c_null_ptr, 0_z, 0, [0_z], [0_z], [0_z], [0_z], [0_z], &
      host, host) < 3) error stop 19
  print '(a)', 'ok'
end program
