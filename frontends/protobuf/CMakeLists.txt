decant_add_layer(skimming USES ir LIBRARIES protobuf::libprotobuf-lite)
