decant_add_layer(plugin USES ir LIBRARIES ${CMAKE_DL_LIBS})
