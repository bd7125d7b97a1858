#pragma once

// The table from one of TensorFlow's ops to the function that imports it. Each file under ops/
// holds one family's rows. TFLite's operators are imported through it too.

#include <functional>

#include "decant/frontends/tensorflow/operation.h"

namespace decant::tensorflow {

using ImportFunction = std::function<Outputs(Operation&)>;

/// A complex tensor is held as a real one with a last axis of size 2.
enum class Complex {
  refused,
  /// The op only moves the elements of input 0, and so serves each part by itself.
  by_parts,
  understood,
};

struct Importer {
  /// The ops that it serves, between blanks.
  std::string_view ops;
  ImportFunction import;
  /// Their outputs' names, between blanks, if they have several.
  std::string_view outputs;
  Complex complex = Complex::refused;
};
using Importers = std::vector<Importer>;

/// For an op whose inputs are just those of one of ours.
ImportFunction direct(const OpDef& op);

Importers arithmetic_importers();
Importers indexing_importers();
Importers list_importers();
Importers movement_importers();
Importers vision_importers();
Importers window_importers();

bool has_importer(std::string_view op);
/// The `outputs` of the op's row.
std::string_view output_names(std::string_view op);
std::vector<std::string_view> imported_ops();

Exprs import_op(std::string_view op, Region& region, Exprs inputs, const Attributes& attributes,
                bool is_complex = false);
/// The same for a serialized node.
Exprs import_serialized(const std::string& node, Region& region, const Exprs& inputs);

}  // namespace decant::tensorflow
