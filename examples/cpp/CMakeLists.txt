cmake_minimum_required(VERSION 3.20)
project(lower LANGUAGES CXX)

find_package(omplower 0.1 REQUIRED)
add_executable(lower lower.cpp)
target_compile_features(lower PRIVATE cxx_std_17)
target_link_libraries(lower PRIVATE omplower::omplower)
