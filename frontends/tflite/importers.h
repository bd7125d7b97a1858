#pragma once

// The table from an operator's name to the function that imports it. Most operators are one of
// TensorFlow's ops under another name, with options for attributes.

#include <functional>

#include "decant/frontends/tflite/operator_reader.h"

namespace decant::tflite {

using ImportFunction = std::function<Outputs(OperatorReader&)>;
using Importers = std::map<std::string_view, ImportFunction>;

Importers control_flow_importers();
Importers custom_importers();
Importers layer_importers();
Importers renamed_importers();

const Importers& all_importers();
/// Empty if the operator is not supported. "Flex" and the name of an op of TensorFlow is that op.
ImportFunction find_importer(std::string_view name);

/// The subgraphs that an operator runs.
Ints subgraphs_of(const schema::Operator& op);
std::string variable_name(const schema::VarHandle& handle);
/// Keeps what the model has assigned to its variables for the next inference.
void store_state(const Variables& variables);

}  // namespace decant::tflite
