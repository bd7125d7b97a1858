#pragma once

#include "decant/api/model.h"

namespace decant::cli {

/// One tensor per port, from flags of the form NAME=FILE.npy, or FILE.npy for the port at that
/// position.
Tensors read_inputs(const Ports& ports, const Strings& flags);

/// `read_inputs`, where a flag may also be NAME[SHAPE] and a port may have none. Floats are then
/// seeded noise, and integers are ones.
Tensors read_or_make_inputs(const Ports& ports, const Strings& flags);

}  // namespace decant::cli
