decant_add_layer(ir PUBLIC_LIBRARIES fmt::fmt LIBRARIES Eigen3::Eigen Threads::Threads)
