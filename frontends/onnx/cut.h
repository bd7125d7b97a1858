#pragma once

#include "decant/frontends/onnx/model.h"
#include "decant/ir/read_options.h"

namespace decant::onnx {

/// Reduces `source` to the part that the options ask for, and adds that part's inputs to an empty
/// graph. Gives a value for each input that `source` has afterwards.
Values cut(GraphDef& source, const ReadOptions& options, Graph& graph);

}  // namespace decant::onnx
