find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

decant_add_headers(cli)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# A library of its own leaves the programs with no outside dependency. auditwheel would otherwise
# start each through a Python script.
add_library(decant_commands SHARED ${sources})
set_target_properties(decant_commands PROPERTIES DEFINE_SYMBOL "")
target_link_libraries(decant_commands PUBLIC cli_headers decant::decant
                                      PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
install(TARGETS decant_commands LIBRARY DESTINATION lib)
# The flag parser is large, runs once, and takes twice as long to compile at -O2.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O1)

set(destination bin)
if(SKBUILD)
  # pip puts programs in <prefix>/bin. Where it puts the package depends on the distribution, and
  # is <prefix> itself with --target.
  set(destination ${SKBUILD_SCRIPTS_DIR})
  set(python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
  set(CMAKE_INSTALL_RPATH
      lib/${python}/site-packages lib/${python}/dist-packages lib64/${python}/site-packages .)
  list(TRANSFORM CMAKE_INSTALL_RPATH REPLACE ".+" "${DECANT_ORIGIN}/../\\0/decant/lib")
endif()

foreach(program decant mo)
  add_executable(${program}_cli programs/${program}.cpp)
  set_target_properties(${program}_cli PROPERTIES OUTPUT_NAME ${program})
  target_link_libraries(${program}_cli PRIVATE decant_commands)
  install(TARGETS ${program}_cli RUNTIME DESTINATION ${destination})
endforeach()
