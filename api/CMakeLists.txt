decant_add_layer(api USES ir passes plugin)
target_link_libraries(api PRIVATE
  onnx_frontend_headers openvino_frontend_headers
  tensorflow_frontend_headers tflite_frontend_headers
  onnx_backend_headers openvino_backend_headers)
target_compile_definitions(api PRIVATE DECANT_VERSION="${PROJECT_VERSION}")

# What a program links to use Decant.
add_library(decant_api INTERFACE)
target_link_libraries(decant_api INTERFACE decant api_headers)
add_library(decant::decant ALIAS decant_api)
add_library(decant::c ALIAS decant_api)
