find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

decant_add_headers(cli)
decant_folder_sources(sources)
add_executable(decant_cli ${sources})
set_target_properties(decant_cli PROPERTIES OUTPUT_NAME decant)
target_link_libraries(decant_cli PRIVATE
  cli_headers decant::decant CLI11::CLI11 nlohmann_json::nlohmann_json)
# The flag parser is large, runs once, and takes twice as long to compile at -O2.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O1)

if(SKBUILD)
  # pip puts programs in <prefix>/bin, and the library with the package.
  set(python ${DECANT_ORIGIN}/../lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
  set_target_properties(decant_cli PROPERTIES
    INSTALL_RPATH "${python}/site-packages/decant/lib;${python}/dist-packages/decant/lib")
  install(TARGETS decant_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS decant_cli RUNTIME DESTINATION bin)
endif()
