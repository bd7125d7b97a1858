decant_add_layer(onnx_backend USES ir passes LIBRARIES onnx_schema)
