decant_add_layer(openvino_frontend USES ir LIBRARIES pugixml::pugixml)
