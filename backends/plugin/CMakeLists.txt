decant_add_layer(plugin USES ir passes LIBRARIES ${CMAKE_DL_LIBS})
