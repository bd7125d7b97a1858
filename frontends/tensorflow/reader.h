#pragma once

#include "decant/ir/read_options.h"

namespace decant::tensorflow {

/// Whether a file that starts with these bytes is a graph, binary or text, or a `saved_model.pb`.
bool recognizes(std::string_view start);

/// Reads such a file, or a SavedModel's folder.
Graph read_model(const std::string& path, const ReadOptions& options);

Strings supported_ops();

}  // namespace decant::tensorflow
