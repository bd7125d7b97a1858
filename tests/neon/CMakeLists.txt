# Cross-compiles the CPU plugin's tests for AArch64, and only what they need: `./dev neon`.
# The libraries are used as headers or sources, so that no AArch64 package is needed.
cmake_minimum_required(VERSION 3.22)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu max -L /usr/aarch64-linux-gnu)
project(decant_neon LANGUAGES CXX)

get_filename_component(PROJECT_SOURCE_DIR ../.. ABSOLUTE)
set(DECANT_WERROR ON)
include(${PROJECT_SOURCE_DIR}/cmake/compiler.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/layers.cmake)
set(CMAKE_CXX_FLAGS_RELEASE -O1) # The kernels ask for -O3 themselves.
add_compile_options(-Wno-psabi)

find_package(Threads REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
add_library(hwy::hwy INTERFACE IMPORTED)
add_library(fmt::fmt INTERFACE IMPORTED)
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)

set(gtest /usr/src/googletest/googletest)
add_library(gtest_main STATIC ${gtest}/src/gtest-all.cc ${gtest}/src/gtest_main.cc)
target_include_directories(gtest_main SYSTEM PUBLIC ${gtest} ${gtest}/include)
add_library(GTest::gtest_main ALIAS gtest_main)

enable_testing()
add_library(decant SHARED)
foreach(folder ir passes backends/plugin backends/cpu tests/cpu)
  add_subdirectory(${PROJECT_SOURCE_DIR}/${folder} ${folder})
endforeach()
