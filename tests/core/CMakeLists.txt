decant_folder_sources(sources)
add_executable(core_tests ${sources})
target_link_libraries(core_tests PRIVATE decant::decant passes_headers GTest::gtest_main)
target_compile_definitions(core_tests PRIVATE GRAPHS_FOLDER="${PROJECT_SOURCE_DIR}/tests/graphs")
add_dependencies(core_tests decant_reference_plugin decant_cpu_plugin)
if(DECANT_BUILD_GPU)
  decant_find_in_wheel(wgpu wgpu ${DECANT_WGPU_VERSION}
                       wgpu/resources/libwgpu_native-release${CMAKE_SHARED_LIBRARY_SUFFIX})
  target_compile_definitions(core_tests PRIVATE WGPU_LIBRARY="${wgpu}")
  add_dependencies(core_tests decant_gpu_plugin)
endif()
# The library does the work, and the tests compile three times faster unoptimized.
target_compile_options(core_tests PRIVATE -O0 -Wno-dangling-else)
gtest_discover_tests(core_tests)
