find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

add_custom_command(
  OUTPUT schema_generated.h
  COMMAND ${FLATC} --cpp --scoped-enums ${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs
  DEPENDS schema.fbs)

decant_add_layer(tflite_frontend USES ir tensorflow_frontend)
target_sources(tflite_frontend PRIVATE schema_generated.h)
target_include_directories(tflite_frontend SYSTEM PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR} ${FLATBUFFERS_INCLUDE_DIR})
# The headers are then enough. The locale matters only to numbers that are stored as text.
target_compile_definitions(tflite_frontend PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
