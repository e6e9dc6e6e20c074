cmake_minimum_required(VERSION 3.20)
project(lower LANGUAGES CXX)

find_package(omplower 0.1 REQUIRED)
set(CMAKE_CXX_STANDARD 17)

add_executable(lower lower.cpp)
target_link_libraries(lower PRIVATE omplower::omplower)

add_executable(lower-static lower.cpp)
target_link_libraries(lower-static PRIVATE omplower::static)
