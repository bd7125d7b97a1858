#pragma once

#include "decant/api/model.h"

// What the options of a conversion mean for each port of the model that was read.

namespace decant {

/// The source layout of the input at `position`: the one given, or else its own.
Layout source_layout(const ConvertOptions& options, const Port& input, size_t position);

/// The axis that `--batch` sets, if the input has one.
std::optional<int64_t> batch_axis(const Shape& shape, const Layout& layout);

/// Adds the conversions of type and layout, the reversal, the mean and the scale that the options
/// ask for. `inputs` has the types and shapes that the inputs are to have in the source's layout.
void add_processing(Graph& graph, const Ports& inputs, const ConvertOptions& options);

}  // namespace decant
