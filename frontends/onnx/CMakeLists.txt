include(${PROJECT_SOURCE_DIR}/cmake/onnx_schema.cmake)
decant_add_onnx_schema()
decant_add_layer(onnx_frontend USES ir skimming LIBRARIES onnx_schema)
