decant_add_layer(passes USES ir LIBRARIES Eigen3::Eigen)

# These loops run over every weight of a model.
set_source_files_properties(recipes.cpp half_kernels.cpp PROPERTIES COMPILE_OPTIONS -O3)
