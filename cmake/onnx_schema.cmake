# Generates protobuf-lite code for ONNX's file format, from the schema in the `onnx` package.
# Distributions ship a schema that predates most of today's element types.

set(DECANT_ONNX_VERSION 1.22.0)
set(DECANT_ONNX_PROTO "" CACHE FILEPATH "A copy of onnx-ml.proto, for builds without a network")

# Takes the schema from the Python environment if the pinned package is there, and otherwise has
# pip put that package into the build folder.
function(decant_fetch_onnx_schema result)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "
from importlib.metadata import distribution
package = distribution('onnx')
if package.version == '${DECANT_ONNX_VERSION}':
    print(package.locate_file('onnx/onnx-ml.proto'))"
    OUTPUT_VARIABLE schema OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT schema)
    set(folder ${PROJECT_BINARY_DIR}/onnx-${DECANT_ONNX_VERSION})
    set(schema ${folder}/site/onnx/onnx-ml.proto)
    if(NOT EXISTS ${schema})
      message(STATUS "Fetching the schema of onnx ${DECANT_ONNX_VERSION}")
      execute_process(COMMAND ${Python_EXECUTABLE} -m venv ${folder}/venv
                      COMMAND_ERROR_IS_FATAL ANY)
      execute_process(COMMAND ${folder}/venv/bin/pip install --quiet --no-deps --no-compile
                              --target ${folder}/site onnx==${DECANT_ONNX_VERSION}
                      COMMAND_ERROR_IS_FATAL ANY)
    endif()
  endif()
  set(${result} ${schema} PARENT_SCOPE)
endfunction()

# Declares the library `onnx_schema`, which provides "onnx-ml.pb.h". Its classes are hidden, since
# users load other copies of them (onnx, torch) into the same process.
function(decant_add_onnx_schema)
  set(schema ${DECANT_ONNX_PROTO})
  if(NOT schema)
    decant_fetch_onnx_schema(schema)
  endif()
  set(folder ${PROJECT_BINARY_DIR}/onnx_schema)
  configure_file(${schema} ${folder}/onnx-ml.proto COPYONLY)
  add_custom_command(
    OUTPUT ${folder}/onnx-ml.pb.cc ${folder}/onnx-ml.pb.h
    COMMAND protobuf::protoc --cpp_out=dllexport_decl=ONNX_HIDDEN:. onnx-ml.proto
    DEPENDS ${folder}/onnx-ml.proto
    WORKING_DIRECTORY ${folder})

  add_library(onnx_schema STATIC ${folder}/onnx-ml.pb.cc)
  set_target_properties(onnx_schema PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_compile_options(onnx_schema PRIVATE -w
                         PUBLIC "-DONNX_HIDDEN=__attribute__((visibility(\"hidden\")))")
  target_include_directories(onnx_schema SYSTEM PUBLIC ${folder})
  target_link_libraries(onnx_schema PUBLIC protobuf::libprotobuf-lite)
endfunction()
