# Only wgpu-native's headers are needed here: the plugin loads the library when it is first used.
decant_find_in_wheel(header wgpu ${DECANT_WGPU_VERSION} wgpu/resources/wgpu.h)
get_filename_component(headers ${header} DIRECTORY)

decant_add_plugin(gpu USES passes LIBRARIES ${CMAKE_DL_LIBS})
target_include_directories(decant_gpu_plugin SYSTEM PRIVATE ${headers})
