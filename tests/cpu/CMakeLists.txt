# The plugin's own objects are linked in, so that tests reach its parts as well as the whole.
decant_folder_sources(sources)
add_executable(decant_cpu_tests ${sources} $<TARGET_OBJECTS:decant_cpu_plugin>)
target_link_libraries(decant_cpu_tests PRIVATE
  decant cpu_headers cpu_vector_kernels GTest::gtest_main Threads::Threads)
add_test(NAME cpu COMMAND decant_cpu_tests)
