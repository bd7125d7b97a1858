#pragma once

// A layer whose type is one of the graph's ops, in that op's revision or a later one, needs no
// importer: `backend_attrs` says how to read it. These tables hold all others.

#include <functional>

#include "decant/frontends/openvino/layer.h"

namespace decant::openvino {

inline constexpr int latest_opset = 17;

using ImportFunction = std::function<Outputs(Layer&)>;

/// Serves a layer type in the op sets from `first_opset` to `last_opset`.
struct Importer {
  std::string_view type;
  ImportFunction import;
  int first_opset = 1;
  int last_opset = latest_opset;
};
using Importers = std::vector<Importer>;

/// For a revision that is a special case of the graph's op.
ImportFunction same_as(const OpDef& op, Attributes defaults = {});

Importers arithmetic_importers();
Importers body_importers();
Importers detection_importers();
Importers indexing_importers();
Importers movement_importers();
Importers proposal_importers();
Importers revision_importers();
Importers sequence_importers();
Importers vision_importers();

/// Empty if we have no way to import that revision.
ImportFunction find_importer(std::string_view type, int opset);

}  // namespace decant::openvino
