# cmake -S samples -B build/samples -DCMAKE_PREFIX_PATH=<where Decant is installed>
cmake_minimum_required(VERSION 3.22)
project(decant_samples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(decant 0.1 REQUIRED)
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(stb IMPORTED_TARGET stb)

if(stb_FOUND)
  add_executable(classify classify.cpp)
  target_link_libraries(classify PRIVATE decant::decant PkgConfig::stb)
endif()

add_executable(client client.c)
target_link_libraries(client PRIVATE decant::c)

add_library(decant_finite_plugin MODULE finite_plugin.cpp)
target_link_libraries(decant_finite_plugin PRIVATE decant::decant)

add_library(soft_cap MODULE soft_cap.cpp)
target_link_libraries(soft_cap PRIVATE decant::decant)
