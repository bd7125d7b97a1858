add_subdirectory(kernels/vector)

# These are compiled in their own folder, once per instruction set.
file(GLOB vector_sources kernels/vector/*.cpp)
set_source_files_properties(${vector_sources} PROPERTIES HEADER_FILE_ONLY ON)

decant_add_plugin(cpu USES passes LIBRARIES cpu_vector_kernels Threads::Threads)
