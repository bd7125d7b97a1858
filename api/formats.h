#pragma once

#include "decant/ir/read_options.h"

namespace decant {

/// Reads a model with the frontend that its first bytes call for.
Graph read_any_format(const std::string& path, const ReadOptions& options);

}  // namespace decant
