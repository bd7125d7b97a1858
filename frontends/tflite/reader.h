#pragma once

#include "decant/ir/read_options.h"

namespace decant::tflite {

/// Whether a file that starts with these bytes is a TFLite model.
bool recognizes(std::string_view start);

Graph read_model(const std::string& path, const ReadOptions& options);

Strings supported_ops();

}  // namespace decant::tflite
