# Installs the headers, the CMake package and the pkg-config file. All find their way relative to
# themselves, so that the installed tree can be moved.

include(CMakePackageConfigHelpers)

foreach(folder api ir passes backends/plugin)
  install(DIRECTORY ${folder}/ DESTINATION include/decant/${folder} FILES_MATCHING PATTERN *.h)
endforeach()

set(folder ${PROJECT_BINARY_DIR}/package)
set(library ${CMAKE_SHARED_LIBRARY_PREFIX}decant${CMAKE_SHARED_LIBRARY_SUFFIX})
configure_package_config_file(cmake/decantConfig.cmake.in ${folder}/decantConfig.cmake
                              INSTALL_DESTINATION lib/cmake/decant)
write_basic_package_version_file(${folder}/decantConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${folder}/decantConfig.cmake ${folder}/decantConfigVersion.cmake
        DESTINATION lib/cmake/decant)

configure_file(cmake/decant.pc.in ${folder}/decant.pc @ONLY)
install(FILES ${folder}/decant.pc DESTINATION lib/pkgconfig)
