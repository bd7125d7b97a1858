find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

decant_add_headers(cli)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(commands OBJECT ${sources})
target_link_libraries(commands PUBLIC cli_headers decant::decant
                               PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# The flag parser is large, runs once, and takes twice as long to compile at -O2.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O1)

foreach(program decant mo)
  add_executable(${program}_cli programs/${program}.cpp)
  set_target_properties(${program}_cli PROPERTIES OUTPUT_NAME ${program})
  target_link_libraries(${program}_cli PRIVATE commands)
  if(SKBUILD)
    # pip puts programs in <prefix>/bin, and the library with the package.
    set(python ${DECANT_ORIGIN}/../lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
    set_target_properties(${program}_cli PROPERTIES
      INSTALL_RPATH "${python}/site-packages/decant/lib;${python}/dist-packages/decant/lib")
    install(TARGETS ${program}_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  else()
    install(TARGETS ${program}_cli RUNTIME DESTINATION bin)
  endif()
endforeach()
