find_library(XXHASH_LIBRARY xxhash REQUIRED)

decant_add_layer(openvino_backend USES ir passes LIBRARIES pugixml::pugixml ${XXHASH_LIBRARY})
