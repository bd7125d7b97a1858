#include "decant/api/flag_grammar.h"

#include <algorithm>
#include <cmath>

#include "decant/ir/spelling.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

using Text = std::string_view;

/// Where `wanted` occurs outside all brackets and without a backslash in front.
std::vector<size_t> find_outside(Text text, Text wanted) {
  constexpr Text openers = "[({";
  constexpr Text closers = "])}";
  std::vector<size_t> places;
  std::string open;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
      continue;
    }
    if (open.empty() && text.substr(i).starts_with(wanted)) places.push_back(i);
    if (const size_t kind = openers.find(text[i]); kind != Text::npos) open += closers[kind];
    if (closers.find(text[i]) == Text::npos) continue;
    require(open.ends_with(text[i]), "the brackets do not pair up");
    open.pop_back();
  }
  require(open.empty(), "the brackets do not pair up");
  return places;
}

std::vector<Text> split_entries(Text text, Text separator = ",") {
  std::vector<Text> entries;
  if (trim(text).empty()) return entries;
  std::vector<size_t> ends = find_outside(text, separator);
  ends.push_back(text.size());
  size_t start = 0;
  for (const size_t end : ends) {
    entries.push_back(trim(text.substr(start, end - start)));
    start = end + separator.size();
  }
  return entries;
}

std::vector<Text> split_list(Text text) {
  std::vector<Text> entries = split_entries(text);
  require(std::ranges::none_of(entries, &Text::empty), "an entry is empty");
  return entries;
}

/// Takes a group in one of these kinds of bracket off the end of `text`, and gives its inside.
std::optional<Text> take_group(Text& text, Text openers) {
  for (size_t kind = 0; kind < openers.size(); ++kind) {
    const std::vector<size_t> starts = find_outside(text, openers.substr(kind, 1));
    if (starts.empty()) continue;
    const Text group = text.substr(starts.back());
    // Nothing follows a group that ends the text.
    if (find_outside(group, "").size() > 1) continue;
    text = trim(text.substr(0, starts.back()));
    return group.substr(1, group.size() - 2);
  }
  return std::nullopt;
}

std::string unescaped(Text text) {
  std::string name;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 1 < text.size()) ++i;
    name += text[i];
  }
  return name;
}

/// Items may stand between commas or between blanks.
Strings split_items(Text text) {
  const bool has_commas = text.find(',') != Text::npos;
  Strings items;
  for (const Text item : split(text, has_commas ? ',' : ' ')) {
    if (has_commas || !item.empty()) items.emplace_back(item);
  }
  return items;
}

Shape parse_sizes(Text inside) { return parse_shape(join(split_items(inside), ",")); }

Strings parse_value(Text text) {
  require(!text.empty(), "no value follows '->'");
  Text rest = text;
  const std::optional<Text> list = take_group(rest, "[(");
  return list && rest.empty() ? split_items(*list) : Strings{unescaped(text)};
}

InputOverride parse_input(Text entry) {
  const std::vector<Text> sides = split_entries(entry, "->");
  require(sides.size() <= 2, "'{}' has two values", entry);
  InputOverride input;
  if (sides.size() == 2) input.value = parse_value(sides[1]);
  Text name = sides[0];
  std::optional<Text> type = take_group(name, "{");
  if (const std::optional<Text> sizes = take_group(name, "[(")) input.shape = parse_sizes(*sizes);
  if (!type) type = take_group(name, "{");
  if (type) input.type = parse_element_type(trim(*type));
  input.name = unescaped(name);
  return input;
}

PortLayouts parse_port_layouts(Text entry) {
  Text name = entry;
  std::optional<Text> layouts = take_group(name, "(");
  if (!layouts) {
    const std::vector<size_t> lists = find_outside(split_entries(entry, "->")[0], "[");
    name = entry.substr(0, lists.empty() ? 0 : lists[0]);
    layouts = entry.substr(name.size());
  }
  const std::vector<Text> sides = split_entries(*layouts, "->");
  require(sides.size() == 1 || sides.size() == 2, "expected 'source' or 'source->target' in '{}'",
          entry);
  return {unescaped(trim(name)), Layout(sides[0]), sides.size() == 2 ? Layout(sides[1]) : Layout()};
}

template <class Entry>
void require_one_style(const std::vector<Entry>& entries, std::string Entry::* name) {
  const size_t unnamed = std::ranges::count(entries, std::string(), name);
  require(unnamed == 0 || unnamed == entries.size(), "name all of its entries, or none");
}

/// A shell leaves the quotes in, or takes them out.
std::vector<StatePair> parse_state_pairs(Text text) {
  const std::optional<Text> inside = take_group(text, "{");
  require(inside && text.empty(), "expected param_res_names={{'input':'output',...}}");
  const auto unquoted = [](Text name) {
    const bool is_quoted = name.size() > 1 && name.find_first_of("'\"") == 0;
    return unescaped(is_quoted ? name.substr(1, name.size() - 2) : name);
  };
  std::vector<StatePair> pairs;
  for (const Text pair : split_list(*inside)) {
    const bool is_quoted = pair.find_first_of("'\"") == 0;
    const size_t colon = pair.find(':', is_quoted ? pair.find(pair[0], 1) : 0);
    require(colon != Text::npos, "expected 'input':'output', found {}", pair);
    pairs.push_back(
        {unquoted(trim(pair.substr(0, colon))), unquoted(trim(pair.substr(colon + 1)))});
  }
  return pairs;
}

/// The value of a transform's only argument.
std::optional<Text> argument(std::optional<Text> arguments, Text key) {
  if (!arguments || trim(*arguments).empty()) return std::nullopt;
  const std::vector<Text> sides = split_entries(*arguments, "=");
  require(sides.size() == 2 && sides[0] == key, "expected {}=..., found '{}'", key, *arguments);
  return sides[1];
}

}  // namespace

std::vector<InputOverride> parse_inputs(Text text) {
  std::vector<InputOverride> inputs;
  std::ranges::transform(split_list(text), std::back_inserter(inputs), parse_input);
  return inputs;
}

std::vector<Shape> parse_shapes(Text text) {
  std::vector<Shape> shapes;
  for (const Text entry : split_list(text)) {
    Text rest = entry;
    const std::optional<Text> sizes = take_group(rest, "[(");
    require(sizes && rest.empty(),
            "expected a shape in brackets, such as [1,3,224,224], found '{}'", entry);
    shapes.push_back(parse_sizes(*sizes));
  }
  return shapes;
}

Strings parse_name_list(Text text) {
  Strings names;
  std::ranges::transform(split_list(text), std::back_inserter(names), unescaped);
  return names;
}

std::vector<ChannelValues> parse_channel_values(Text text) {
  std::vector<ChannelValues> groups;
  for (const Text entry : split_list(text)) {
    Text name = entry;
    const std::optional<Text> inside = take_group(name, "[(");
    require(inside && !trim(*inside).empty(),
            "expected numbers in brackets, such as [127.5,127.5,127.5], found '{}'", entry);
    groups.push_back({unescaped(name)});
    for (const std::string& item : split_items(*inside)) {
      const double number = groups.back().numbers.emplace_back(parse_real(item));
      require(std::isfinite(number), "'{}' is not a finite number", item);
    }
  }
  require_one_style(groups, &ChannelValues::input);
  return groups;
}

std::vector<PortLayouts> parse_layouts(Text text) {
  std::vector<PortLayouts> layouts;
  std::ranges::transform(split_list(text), std::back_inserter(layouts), parse_port_layouts);
  require_one_style(layouts, &PortLayouts::port);
  return layouts;
}

void parse_transforms(Text text, ConvertOptions& options) {
  for (Text name : split_list(text)) {
    const std::optional<Text> arguments = take_group(name, "[");
    if (lower_case(name) == "lowlatency2") {
      options.low_latency = parse_bool(argument(arguments, "use_const_initializer").value_or("1"));
    } else if (lower_case(name) == "makestateful") {
      options.state_pairs = parse_state_pairs(argument(arguments, "param_res_names").value_or(""));
    } else {
      require(lower_case(name) != "pruning",
              "Decant does not remove zeroed channels; without Pruning the results are the same");
      fail("there is no transform '{}'{}", name, suggestion(name, {"LowLatency2", "MakeStateful"}));
    }
  }
}

}  // namespace decant
