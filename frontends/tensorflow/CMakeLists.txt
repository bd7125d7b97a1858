find_package(leveldb REQUIRED)

# Declares the library `name`, which provides "schema.pb.h" for one of protobuf's two runtimes.
function(decant_add_tensorflow_schema name generator_option runtime)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${folder}/schema.pb.cc ${folder}/schema.pb.h
    COMMAND protobuf::protoc --cpp_out=${generator_option}:${folder} schema.proto
    DEPENDS schema.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  add_library(${name} STATIC ${folder}/schema.pb.cc)
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_compile_options(${name} PRIVATE -w)
  target_include_directories(${name} SYSTEM PUBLIC ${folder})
  target_link_libraries(${name} PUBLIC ${runtime})
endfunction()

decant_add_tensorflow_schema(tensorflow_schema lite protobuf::libprotobuf-lite)
decant_add_layer(tensorflow_frontend USES ir skimming EXCEPT text_module.cpp
                 LIBRARIES tensorflow_schema leveldb::leveldb ${CMAKE_DL_LIBS})

# The text format needs the full runtime, which would add 2 ms to every start.
decant_add_tensorflow_schema(tensorflow_text_schema code_size protobuf::libprotobuf)
add_library(decant_text_graphs MODULE text_module.cpp)
set_target_properties(decant_text_graphs PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(decant_text_graphs PRIVATE tensorflow_text_schema)
install(TARGETS decant_text_graphs LIBRARY DESTINATION lib)
