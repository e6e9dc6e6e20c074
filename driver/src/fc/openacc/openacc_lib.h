! OpenACC's run-time library. The text is valid in fixed and in free form.
! The routines are generated into each file that calls them. What follows
! `__` in a binding name only tells apart the interfaces of one routine.

      integer(4), parameter :: openacc_version = 202211
      integer(4), parameter :: acc_device_kind = 4
      integer(4), parameter :: acc_device_property_kind = 4
      integer(4), parameter :: acc_device_property = 4
      integer(4), parameter :: acc_handle_kind = 4

      integer(4), parameter :: acc_device_none = 0
      integer(4), parameter :: acc_device_default = 1
      integer(4), parameter :: acc_device_host = 2
      integer(4), parameter :: acc_device_not_host = 3
      integer(4), parameter :: acc_device_multicore = 4
      integer(4), parameter :: acc_device_nvidia = 5
      integer(4), parameter :: acc_device_radeon = 6

      integer(4), parameter :: acc_property_memory = 1
      integer(4), parameter :: acc_property_free_memory = 2
      integer(4), parameter :: acc_property_shared_memory_support = 3
      integer(4), parameter :: acc_property_name = 65537
      integer(4), parameter :: acc_property_vendor = 65538
      integer(4), parameter :: acc_property_driver = 65539

      integer(4), parameter :: acc_async_noval = -1
      integer(4), parameter :: acc_async_sync = -2
      integer(4), parameter :: acc_async_default = -3

! Devices
      interface
        function acc_get_num_devices(dev_type) bind(c)
          integer(4), value :: dev_type
          integer(4) :: acc_get_num_devices
        end function
        subroutine acc_set_device_type(dev_type) bind(c)
          integer(4), value :: dev_type
        end subroutine
        function acc_get_device_type() bind(c)
          integer(4) :: acc_get_device_type
        end function
        subroutine acc_set_device_num(dev_num, dev_type) bind(c)
          integer(4), value :: dev_num, dev_type
        end subroutine
        function acc_get_device_num(dev_type) bind(c)
          integer(4), value :: dev_type
          integer(4) :: acc_get_device_num
        end function
        function acc_get_property(dev_num, dev_type, property) bind(c)
          integer(4), value :: dev_num, dev_type, property
          integer(8) :: acc_get_property
        end function
        subroutine acc_get_property_string(dev_num, dev_type,           &
     &      property, string)
          integer(4), value :: dev_num, dev_type, property
          character(*) :: string
        end subroutine
        subroutine acc_init(dev_type) bind(c)
          integer(4), value :: dev_type
        end subroutine
        subroutine acc_init_device(dev_num, dev_type) bind(c)
          integer(4), value :: dev_num, dev_type
        end subroutine
        subroutine acc_shutdown(dev_type) bind(c)
          integer(4), value :: dev_type
        end subroutine
        subroutine acc_shutdown_device(dev_num, dev_type) bind(c)
          integer(4), value :: dev_num, dev_type
        end subroutine
        function acc_on_device(dev_type) bind(c)
          integer(4), value :: dev_type
          logical(4) :: acc_on_device
        end function
      end interface

! Queues
      interface
        function acc_async_test(wait_arg) bind(c)
          integer(4), value :: wait_arg
          logical(4) :: acc_async_test
        end function
        function acc_async_test_device(wait_arg, dev_num) bind(c)
          integer(4), value :: wait_arg, dev_num
          logical(4) :: acc_async_test_device
        end function
        function acc_async_test_all() bind(c)
          logical(4) :: acc_async_test_all
        end function
        function acc_async_test_all_device(dev_num) bind(c)
          integer(4), value :: dev_num
          logical(4) :: acc_async_test_all_device
        end function
        subroutine acc_wait(wait_arg) bind(c)
          integer(4), value :: wait_arg
        end subroutine
        subroutine acc_wait_device(wait_arg, dev_num) bind(c)
          integer(4), value :: wait_arg, dev_num
        end subroutine
        subroutine acc_wait_async(wait_arg, async_arg) bind(c)
          integer(4), value :: wait_arg, async_arg
        end subroutine
        subroutine acc_wait_device_async(wait_arg, async_arg,           &
     &      dev_num) bind(c)
          integer(4), value :: wait_arg, async_arg, dev_num
        end subroutine
        subroutine acc_wait_all() bind(c)
        end subroutine
        subroutine acc_wait_all_device(dev_num) bind(c)
          integer(4), value :: dev_num
        end subroutine
        subroutine acc_wait_all_async(async_arg) bind(c)
          integer(4), value :: async_arg
        end subroutine
        subroutine acc_wait_all_device_async(async_arg, dev_num) bind(c)
          integer(4), value :: async_arg, dev_num
        end subroutine
        subroutine acc_async_wait(wait_arg) bind(c)
          integer(4), value :: wait_arg
        end subroutine
        subroutine acc_async_wait_all() bind(c)
        end subroutine
        function acc_wait_any(count, wait_arg) bind(c,                  &
     &      name='acc_wait_any_f')
          integer(4), value :: count
          integer(4), dimension(*) :: wait_arg
          integer(4) :: acc_wait_any
        end function
        function acc_wait_any_device(count, wait_arg, dev_num) bind(c,  &
     &      name='acc_wait_any_f__device')
          integer(4), value :: count, dev_num
          integer(4), dimension(*) :: wait_arg
          integer(4) :: acc_wait_any_device
        end function
        function acc_get_default_async() bind(c)
          integer(4) :: acc_get_default_async
        end function
        subroutine acc_set_default_async(async_arg) bind(c)
          integer(4), value :: async_arg
        end subroutine
      end interface

! Device memory
      interface
        function acc_malloc(bytes) bind(c)
          use, intrinsic :: iso_c_binding, only: c_ptr
          integer(8), value :: bytes
          type(c_ptr) :: acc_malloc
        end function
        subroutine acc_free(data_dev) bind(c)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(c_ptr), value :: data_dev
        end subroutine
        function acc_deviceptr(data_arg) bind(c)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(*), dimension(*) :: data_arg
!dir$ ignore_tkr(rc) data_arg
          type(c_ptr) :: acc_deviceptr
        end function
        function acc_hostptr(data_dev) bind(c)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(c_ptr), value :: data_dev
          type(c_ptr) :: acc_hostptr
        end function
        subroutine acc_map_data(data_arg, data_dev, bytes) bind(c)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(*), dimension(..) :: data_arg
          type(c_ptr), value :: data_dev
          integer(8), value :: bytes
        end subroutine
        subroutine acc_unmap_data(data_arg) bind(c)
          type(*), dimension(..) :: data_arg
        end subroutine
        subroutine acc_memcpy_to_device(dest, src, bytes) bind(c)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(c_ptr), value :: dest
          type(*), dimension(*) :: src
          integer(8), value :: bytes
        end subroutine
        subroutine acc_memcpy_to_device_async(dest, src, bytes,         &
     &      async_arg) bind(c)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(c_ptr), value :: dest
          type(*), dimension(*) :: src
          integer(8), value :: bytes
          integer(4), value :: async_arg
        end subroutine
        subroutine acc_memcpy_from_device(dest, src, bytes) bind(c)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(*), dimension(*) :: dest
          type(c_ptr), value :: src
          integer(8), value :: bytes
        end subroutine
        subroutine acc_memcpy_from_device_async(dest, src, bytes,       &
     &      async_arg) bind(c)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(*), dimension(*) :: dest
          type(c_ptr), value :: src
          integer(8), value :: bytes
          integer(4), value :: async_arg
        end subroutine
        subroutine acc_memcpy_device(dest, src, bytes) bind(c)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(c_ptr), value :: dest, src
          integer(8), value :: bytes
        end subroutine
        subroutine acc_memcpy_device_async(dest, src, bytes,            &
     &      async_arg) bind(c)
          use, intrinsic :: iso_c_binding, only: c_ptr
          type(c_ptr), value :: dest, src
          integer(8), value :: bytes
          integer(4), value :: async_arg
        end subroutine
        subroutine acc_memcpy_d2d(dest, src, bytes, dev_dest,           &
     &      dev_src) bind(c)
          type(*), dimension(*) :: dest, src
          integer(8), value :: bytes
          integer(4), value :: dev_dest, dev_src
        end subroutine
        subroutine acc_memcpy_d2d_async(dest, src, bytes, dev_dest,     &
     &      dev_src, async_arg) bind(c)
          type(*), dimension(*) :: dest, src
          integer(8), value :: bytes
          integer(4), value :: dev_dest, dev_src, async_arg
        end subroutine
        subroutine acc_attach(ptr_addr) bind(c)
          type(*), dimension(..) :: ptr_addr
        end subroutine
        subroutine acc_attach_async(ptr_addr, async_arg) bind(c)
          type(*), dimension(..) :: ptr_addr
          integer(4), value :: async_arg
        end subroutine
        subroutine acc_detach(ptr_addr) bind(c)
          type(*), dimension(..) :: ptr_addr
        end subroutine
        subroutine acc_detach_async(ptr_addr, async_arg) bind(c)
          type(*), dimension(..) :: ptr_addr
          integer(4), value :: async_arg
        end subroutine
        subroutine acc_detach_finalize(ptr_addr) bind(c)
          type(*), dimension(..) :: ptr_addr
        end subroutine
        subroutine acc_detach_finalize_async(ptr_addr, async_arg)       &
     &      bind(c)
          type(*), dimension(..) :: ptr_addr
          integer(4), value :: async_arg
        end subroutine
      end interface

! Data is always present, so the routines that move it can share their
! specific procedures: for a variable, or for a length of either kind.
      interface
        subroutine acc_delete__0(data_arg) bind(c)
          type(*), dimension(..) :: data_arg
        end subroutine
        subroutine acc_delete__4(data_arg, bytes) bind(c)
          type(*), dimension(..) :: data_arg
          integer(4), value :: bytes
        end subroutine
        subroutine acc_delete__8(data_arg, bytes) bind(c)
          type(*), dimension(..) :: data_arg
          integer(8), value :: bytes
        end subroutine
        subroutine acc_delete_async__0(data_arg, async_arg) bind(c)
          type(*), dimension(..) :: data_arg
          integer(4), value :: async_arg
        end subroutine
        subroutine acc_delete_async__4(data_arg, bytes, async_arg)      &
     &      bind(c)
          type(*), dimension(..) :: data_arg
          integer(4), value :: bytes, async_arg
        end subroutine
        subroutine acc_delete_async__8(data_arg, bytes, async_arg)      &
     &      bind(c)
          type(*), dimension(..) :: data_arg
          integer(8), value :: bytes
          integer(4), value :: async_arg
        end subroutine
      end interface
      interface acc_is_present
        function acc_is_present__0(data_arg) bind(c)
          type(*), dimension(..) :: data_arg
          logical(4) :: acc_is_present__0
        end function
        function acc_is_present__4(data_arg, bytes) bind(c)
          type(*), dimension(..) :: data_arg
          integer(4), value :: bytes
          logical(4) :: acc_is_present__4
        end function
        function acc_is_present__8(data_arg, bytes) bind(c)
          type(*), dimension(..) :: data_arg
          integer(8), value :: bytes
          logical(4) :: acc_is_present__8
        end function
      end interface
      interface acc_copyin
        procedure acc_delete__0, acc_delete__4, acc_delete__8
      end interface
      interface acc_create
        procedure acc_delete__0, acc_delete__4, acc_delete__8
      end interface
      interface acc_copyout
        procedure acc_delete__0, acc_delete__4, acc_delete__8
      end interface
      interface acc_copyout_finalize
        procedure acc_delete__0, acc_delete__4, acc_delete__8
      end interface
      interface acc_delete
        procedure acc_delete__0, acc_delete__4, acc_delete__8
      end interface
      interface acc_delete_finalize
        procedure acc_delete__0, acc_delete__4, acc_delete__8
      end interface
      interface acc_update_device
        procedure acc_delete__0, acc_delete__4, acc_delete__8
      end interface
      interface acc_update_self
        procedure acc_delete__0, acc_delete__4, acc_delete__8
      end interface
      interface acc_pcopyin
        procedure acc_delete__0, acc_delete__4, acc_delete__8
      end interface
      interface acc_present_or_copyin
        procedure acc_delete__0, acc_delete__4, acc_delete__8
      end interface
      interface acc_pcreate
        procedure acc_delete__0, acc_delete__4, acc_delete__8
      end interface
      interface acc_present_or_create
        procedure acc_delete__0, acc_delete__4, acc_delete__8
      end interface
      interface acc_copyin_async
        procedure acc_delete_async__0, acc_delete_async__4,             &
     &      acc_delete_async__8
      end interface
      interface acc_create_async
        procedure acc_delete_async__0, acc_delete_async__4,             &
     &      acc_delete_async__8
      end interface
      interface acc_copyout_async
        procedure acc_delete_async__0, acc_delete_async__4,             &
     &      acc_delete_async__8
      end interface
      interface acc_copyout_finalize_async
        procedure acc_delete_async__0, acc_delete_async__4,             &
     &      acc_delete_async__8
      end interface
      interface acc_delete_async
        procedure acc_delete_async__0, acc_delete_async__4,             &
     &      acc_delete_async__8
      end interface
      interface acc_delete_finalize_async
        procedure acc_delete_async__0, acc_delete_async__4,             &
     &      acc_delete_async__8
      end interface
      interface acc_update_device_async
        procedure acc_delete_async__0, acc_delete_async__4,             &
     &      acc_delete_async__8
      end interface
      interface acc_update_self_async
        procedure acc_delete_async__0, acc_delete_async__4,             &
     &      acc_delete_async__8
      end interface
