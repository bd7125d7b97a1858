#pragma once

// The table from an ONNX op and its opset to the function that imports it. Each file under ops/
// holds one family's rows.

#include <functional>

#include "decant/frontends/onnx/node_reader.h"

namespace decant::onnx {

using ImportFunction = std::function<Outputs(NodeReader&)>;

/// Serves an op from the opset `since` until that of the op's next row.
struct Importer {
  std::string_view op;
  int since;
  ImportFunction import;
};
using Importers = std::vector<Importer>;

/// An importer for an op whose first `inputs` inputs are just those of one of ours.
ImportFunction direct(const OpDef& op, size_t inputs = 1);

Importers attention_importers();
Importers control_flow_importers();
Importers elementwise_importers();
Importers fourier_importers();
Importers generator_importers();
Importers indexing_importers();
Importers linear_algebra_importers();
Importers microsoft_attention_importers();
Importers microsoft_fused_importers();
Importers microsoft_quantized_importers();
Importers movement_importers();
Importers normalization_importers();
Importers quantization_importers();
Importers recurrent_importers();
Importers reduction_importers();
Importers resize_importers();
Importers sequence_importers();
Importers shape_importers();
Importers text_importers();
Importers vision_importers();
Importers window_importers();

/// For an op that a user has defined.
Exprs import_extension(NodeReader& node, const OpDef& op);

/// Every row, by op and then by opset.
const Importers& all_importers();
/// Null if the op is not supported at this opset.
const Importer* find_importer(std::string_view op, int64_t opset);

}  // namespace decant::onnx
