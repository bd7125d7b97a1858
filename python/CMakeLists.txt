execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(pybind11 CONFIG REQUIRED)

decant_add_headers(python)
decant_folder_sources(sources)
Python_add_library(decant_python MODULE WITH_SOABI ${sources})
target_link_libraries(decant_python PRIVATE python_headers decant::decant pybind11::headers)

# The package can be imported from the build tree, where its sources are links.
set(package ${PROJECT_BINARY_DIR}/python/decant)
set_target_properties(decant_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package}
  CXX_VISIBILITY_PRESET hidden
  INSTALL_RPATH ${DECANT_ORIGIN}/../../lib)
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/decant
  decant/*.py decant/*.pyi decant/py.typed)
foreach(file ${files})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/decant/${file} ${package}/${file} SYMBOLIC)
endforeach()

if(SKBUILD)
  set_target_properties(decant_python PROPERTIES INSTALL_RPATH ${DECANT_ORIGIN}/lib)
  install(TARGETS decant_python LIBRARY DESTINATION .)
  # The notices of the libraries that are compiled into the wheel, or copied into it.
  foreach(library libcli11 libeigen3 libflatbuffers libfmt libhwy libleveldb libprotobuf libpugixml
                  libsnappy libxxhash nlohmann-json3)
    install(FILES /usr/share/doc/${library}-dev/copyright
            DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${library} OPTIONAL)
  endforeach()
endif()
