#include "decant/api/input_flags.h"

#include "decant/ir/strings.h"

namespace decant {
namespace {

/// Splits at the commas outside brackets.
std::vector<std::string_view> split_entries(std::string_view text) {
  std::vector<std::string_view> entries;
  if (trim(text).empty()) return entries;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    const char letter = i < text.size() ? text[i] : ',';
    if (letter == '[' || letter == '(') ++depth;
    if (letter == ']' || letter == ')') --depth;
    if (letter != ',' || depth != 0) continue;
    entries.push_back(trim(text.substr(start, i - start)));
    require(!entries.back().empty(), "an entry is empty");
    start = i + 1;
  }
  require(depth == 0, "the brackets do not pair up");
  return entries;
}

/// Sizes may also stand between blanks: "[1 3 224 224]".
Shape parse_bracketed_shape(std::string_view text) {
  require((text.starts_with('[') && text.ends_with(']')) ||
              (text.starts_with('(') && text.ends_with(')')),
          "expected a shape in brackets, such as [1,3,224,224], found '{}'", text);
  if (text.find(',') != std::string_view::npos) return parse_shape(text);
  Strings sizes;
  for (const std::string_view size : split(text.substr(1, text.size() - 2), ' ')) {
    if (!size.empty()) sizes.emplace_back(size);
  }
  return parse_shape(join(sizes, ","));
}

InputOverride parse_entry(std::string_view entry) {
  if (!entry.ends_with(']')) return {std::string(entry)};
  const size_t opening = entry.rfind('[');
  require(opening != std::string_view::npos, "the brackets do not pair up");
  return {std::string(trim(entry.substr(0, opening))),
          parse_bracketed_shape(entry.substr(opening))};
}

template <class Action>
void parse_flag(std::string_view flag, std::string_view text, Action action) {
  try {
    action(split_entries(text));
  } catch (const Error& error) {
    throw UsageError(concat("{} '{}': {}", flag, text, error.what()));
  }
}

}  // namespace

std::vector<InputOverride> parse_input_flags(std::string_view input, std::string_view input_shape) {
  std::vector<InputOverride> inputs;
  parse_flag("--input", input, [&](const std::vector<std::string_view>& entries) {
    for (const std::string_view entry : entries) {
      inputs.push_back(parse_entry(entry));
    }
  });
  parse_flag("--input_shape", input_shape, [&](const std::vector<std::string_view>& shapes) {
    if (shapes.empty()) return;
    if (inputs.empty()) inputs.resize(shapes.size());
    require(shapes.size() == inputs.size(), "it has {} shapes, but --input names {} inputs",
            shapes.size(), inputs.size());
    for (size_t i = 0; i < shapes.size(); ++i) {
      require(!inputs[i].shape, "--input gives a shape too; use one flag or the other");
      inputs[i].shape = parse_bracketed_shape(shapes[i]);
    }
  });
  return inputs;
}

}  // namespace decant
