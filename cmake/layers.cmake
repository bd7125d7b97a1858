# A layer sees its own headers and those of the layers it uses, and no others: each layer has an
# include root of its own in the build tree, which holds one link to the layer's folder.

# Declares `<name>_headers`, which makes the current folder includable as "decant/<folder>/...".
# USES names the layers, and PUBLIC_LIBRARIES the libraries, that come with those headers.
function(decant_add_headers name)
  cmake_parse_arguments(ARG "" "" "USES;PUBLIC_LIBRARIES" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  get_filename_component(parent ${root}/decant/${folder} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/decant/${folder} SYMBOLIC)

  list(TRANSFORM ARG_USES APPEND _headers)
  add_library(${name}_headers INTERFACE)
  target_include_directories(${name}_headers INTERFACE ${root})
  target_link_libraries(${name}_headers INTERFACE ${ARG_USES} ${ARG_PUBLIC_LIBRARIES})
endfunction()

function(decant_folder_sources result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.cpp)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Compiles every source under the current folder, but for those in EXCEPT, into libdecant.
function(decant_add_layer name)
  cmake_parse_arguments(ARG "" "" "USES;EXCEPT;LIBRARIES;PUBLIC_LIBRARIES" ${ARGN})
  decant_add_headers(${name} USES ${ARG_USES} PUBLIC_LIBRARIES ${ARG_PUBLIC_LIBRARIES})
  decant_folder_sources(sources)
  list(TRANSFORM ARG_EXCEPT PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  list(REMOVE_ITEM sources ${ARG_EXCEPT})
  add_library(${name} OBJECT ${sources})
  target_link_libraries(${name} PRIVATE ${name}_headers ${ARG_LIBRARIES})
  target_link_libraries(decant PRIVATE ${name})
endfunction()

# Compiles every source under the current folder into the plugin library `decant_<name>_plugin`.
function(decant_add_plugin name)
  cmake_parse_arguments(ARG "" "" "USES;LIBRARIES" ${ARGN})
  decant_add_headers(${name} USES plugin ${ARG_USES})
  decant_folder_sources(sources)
  set(target decant_${name}_plugin)
  add_library(${target} MODULE ${sources})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(${target} PRIVATE decant ${name}_headers ${ARG_LIBRARIES})
  install(TARGETS ${target} LIBRARY DESTINATION lib)
endfunction()
