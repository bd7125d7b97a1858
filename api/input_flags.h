#pragma once

#include <string_view>
#include <vector>

#include "decant/ir/read_options.h"

namespace decant {

/// Reads mo's two flags, either of which may be empty. `input` is a comma list of `name`,
/// `name[shape]` or `[shape]`. `input_shape` is a comma list of shapes, which pair up with `input`
/// or else with the model's inputs. Throws a UsageError on anything malformed.
std::vector<InputOverride> parse_input_flags(std::string_view input, std::string_view input_shape);

}  // namespace decant
