! The run-time library answers for a host that is its own device, through the module or the header.
program library
  use, intrinsic :: iso_c_binding
  use openacc
  implicit none
  integer, target :: a(4), b(4)
  type(c_ptr) :: block, other
  character(6) :: name
  a = [1, 2, 3, 4]; b = 0
  call acc_init(acc_device_default)
  if (acc_get_device_type() /= acc_device_host .or. acc_get_device_num(acc_device_host) /= 0) error stop 1
  if (acc_get_num_devices(acc_device_host) /= 1 .or. acc_get_num_devices(acc_device_nvidia) /= 0) error stop 2
  if (.not. acc_on_device(acc_device_host) .or. acc_on_device(acc_device_not_host)) error stop 3
  !$acc set device_num(1)
  if (acc_get_device_num(acc_device_host) /= 1) error stop 13
  call acc_set_device_num(-1, acc_device_host)
  if (acc_get_device_num(acc_device_host) /= 0) error stop 14
  call acc_get_property_string(0, acc_device_host, acc_property_name, name)
  if (name /= 'host') error stop 4
  call acc_get_property_string(0, acc_device_host, acc_property_vendor, name)
  if (name /= 'omplow' .or. acc_get_property(0, acc_device_host, acc_property_shared_memory_support) /= 1) error stop 5

  call acc_copyin(a); call acc_create(b(1), 16); call acc_update_self_async(a, 16_8, 1)
  if (.not. (acc_is_present(a) .and. acc_is_present(b, 16) .and. acc_async_test_all())) error stop 6
  if (.not. c_associated(acc_hostptr(acc_deviceptr(a)), c_loc(a))) error stop 7
  block = acc_malloc(16_8); other = acc_malloc(16_8)
  call acc_memcpy_to_device(block, a, 16_8)
  call acc_memcpy_device(other, block, 16_8)
  call acc_memcpy_from_device(b, other, 12_8)
  call acc_free(block); call acc_free(other)
  if (any(b /= [1, 2, 3, 0])) error stop 8

  if (acc_wait_any(2, [acc_async_sync, 5]) /= 2) error stop 9
  call acc_set_default_async(4)
  !$acc set default_async(5) if(b(4) /= 0)
  if (acc_get_default_async() /= 4) error stop 10
  !$acc set default_async(6)
  call through_header
  if (acc_get_default_async() /= acc_async_noval) error stop 12
  print '(a)', 'ok'
end program
subroutine through_header
  implicit none
  include 'openacc_lib.h'
  if (acc_get_default_async() /= 6 .or. openacc_version /= 202211) error stop 11
  call acc_set_default_async(acc_async_default)
end subroutine
