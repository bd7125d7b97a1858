cmake_minimum_required(VERSION 3.22)
project(decant VERSION 0.1.0 LANGUAGES CXX)

option(DECANT_BUILD_TESTS "Build the C++ tests and samples" OFF)
option(DECANT_BUILD_PYTHON "Build the Python module" OFF)
option(DECANT_WERROR "Treat warnings as errors" OFF)

include(cmake/compiler.cmake)
include(cmake/layers.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(hwy REQUIRED)

# Every layer's objects end up in this one library, which the plugins and programs link.
add_library(decant SHARED)

add_subdirectory(ir)
add_subdirectory(frontends/onnx)

if(DECANT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
