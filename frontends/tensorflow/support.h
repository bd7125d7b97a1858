#pragma once

#include "decant/frontends/tensorflow/model.h"
#include "decant/ir/outline.h"

namespace decant::tensorflow {

/// Fails with one report of all ops that the part needs and that we cannot import. The outline's
/// nodes are the network's vertices.
void require_supported(Model& model, const Network& network, const Outline& outline,
                       const Part& part);

}  // namespace decant::tensorflow
