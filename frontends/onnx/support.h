#pragma once

#include "decant/frontends/onnx/model.h"

namespace decant::onnx {

/// Fails unless every node that the model can reach has an importer or is one of its functions.
/// The one message lists all ops that are missing.
void require_supported(const ModelDef& model);

}  // namespace decant::onnx
