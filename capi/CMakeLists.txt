# Has cargo build the libraries, and installs them with what CMake and pkg-config need to find them.

cmake_minimum_required(VERSION 3.20)

get_filename_component(workspace "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
file(STRINGS "${workspace}/Cargo.toml" version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(omplower VERSION ${version} LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_program(CARGO cargo REQUIRED)
set(CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/target" CACHE PATH "Where cargo builds")
if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(profile dev)
  set(built "${CARGO_TARGET_DIR}/debug")
else()
  set(profile release)
  set(built "${CARGO_TARGET_DIR}/release")
endif()
add_custom_target(libraries ALL
  COMMAND "${CARGO}" build --locked --package omplower-capi --profile ${profile}
          --target-dir "${CARGO_TARGET_DIR}"
  WORKING_DIRECTORY "${workspace}" USES_TERMINAL VERBATIM)

set(shared "libomplower_c${CMAKE_SHARED_LIBRARY_SUFFIX}")
set(package "${CMAKE_INSTALL_LIBDIR}/cmake/omplower")
configure_package_config_file(omplowerConfig.cmake.in omplowerConfig.cmake
  INSTALL_DESTINATION "${package}" PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(omplowerConfigVersion.cmake COMPATIBILITY SameMinorVersion)
# The paths are relative to the file, so that the prefix can be chosen late, or moved.
file(RELATIVE_PATH headers "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(omplower.pc.in omplower.pc @ONLY)

install(FILES include/omplower.h TYPE INCLUDE)
install(FILES "${built}/${shared}" "${built}/libomplower_c.a" TYPE LIB)
install(FILES "${PROJECT_BINARY_DIR}/omplower.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES "${PROJECT_BINARY_DIR}/omplowerConfig.cmake"
              "${PROJECT_BINARY_DIR}/omplowerConfigVersion.cmake" DESTINATION "${package}")
