# One build of the kernels per instruction set; ../dispatch.cpp picks among them at run time.
# Only Highway's headers are used: its shared library spends milliseconds on a timer as it loads.

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(instruction_sets sse4 avx2 avx512)
  set(sse4_flags -msse4.2)
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mf16c)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512vl -mavx512dq -mavx512bw)
else()
  set(instruction_sets neon)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Highway marks its functions so, and GCC would not inline them. No such instruction is used.
    set(neon_flags -march=armv8-a+crypto)
  endif()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cpu_vector_kernels STATIC)
foreach(isa ${instruction_sets})
  add_library(cpu_${isa} OBJECT ${sources})
  set_target_properties(cpu_${isa} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(cpu_${isa} PRIVATE cpu_headers)
  target_include_directories(cpu_${isa} SYSTEM PRIVATE
    $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(cpu_${isa} PRIVATE
    DECANT_ISA=${isa} HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES)
  target_compile_options(cpu_${isa} PRIVATE ${${isa}_flags} -O3 -fno-math-errno)
  target_sources(cpu_vector_kernels PRIVATE $<TARGET_OBJECTS:cpu_${isa}>)
endforeach()
