#pragma once

#include <string_view>
#include <vector>

#include "decant/api/options.h"

// The values of mo's flags. In a name, a backslash makes the next character an ordinary one.

namespace decant {

/// A comma list of `name[shape]{type}->value`, of which each part may be left out.
std::vector<InputOverride> parse_inputs(std::string_view text);
/// A comma list of shapes in brackets.
std::vector<Shape> parse_shapes(std::string_view text);
Strings parse_name_list(std::string_view text);
/// A comma list of `[a,b,c]` or `name[a,b,c]`.
std::vector<ChannelValues> parse_channel_values(std::string_view text);
/// A comma list of `layout`, `name(layout)` or `name[n,c,h,w]`, where a layout may be
/// `source->target`.
std::vector<PortLayouts> parse_layouts(std::string_view text);
/// A comma list of `Name` or `Name[key=value;...]`.
void parse_transforms(std::string_view text, ConvertOptions& options);

}  // namespace decant
