# Generates protobuf-lite code for ONNX's file format, from the schema in the `onnx` package.
# Distributions ship a schema that predates most of today's element types.

set(DECANT_ONNX_PROTO "" CACHE FILEPATH "A copy of onnx-ml.proto, for builds without a network")

# Declares the library `onnx_schema`, which provides "onnx-ml.pb.h". Its classes are hidden, since
# users load other copies of them (onnx, torch) into the same process.
function(decant_add_onnx_schema)
  set(schema ${DECANT_ONNX_PROTO})
  if(NOT schema)
    decant_find_in_wheel(schema onnx 1.22.0 onnx/onnx-ml.proto)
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
