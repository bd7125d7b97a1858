#include "decant/ir/layout.h"

#include <algorithm>
#include <cctype>

#include "decant/ir/strings.h"

namespace decant {
namespace {

constexpr std::string_view metadata_key = "layout";

bool is_name(const std::string& axis) { return axis != "?" && axis != "..."; }

std::string canonical_name(std::string_view given) {
  std::string name = upper_case(given);
  if (name == "BATCH") return "N";
  for (const std::string_view word : {"CHANNELS", "DEPTH", "HEIGHT", "WIDTH"}) {
    if (name == word) return name.substr(0, 1);
  }
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  require(!is_name(name) || (!name.empty() && std::ranges::all_of(name, is_letter)),
          "'{}' cannot name an axis", given);
  return name;
}

std::vector<std::string_view> split_axes(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) {
    return split(text.substr(1, text.size() - 2), ',');
  }
  std::vector<std::string_view> axes;
  for (; !text.empty(); text.remove_prefix(axes.back().size())) {
    axes.push_back(text.substr(0, text.starts_with("...") ? 3 : 1));
  }
  return axes;
}

}  // namespace

Layout::Layout(std::string_view text) {
  const auto parse = [&] {
    for (const std::string_view given : split_axes(trim(text))) {
      const std::string axis = canonical_name(given);
      require(axis == "?" || std::ranges::count(axes_, axis) == 0, "it has '{}' twice", axis);
      axes_.push_back(axis);
    }
  };
  with_context(parse, "the layout '{}'", text);
  if (axes_ == Strings{"..."}) axes_.clear();
}

Strings Layout::of_rank(int64_t rank) const {
  Strings axes = empty() ? Strings{"..."} : axes_;
  const auto dots = std::ranges::find(axes, "...");
  if (dots != axes.end() && std::ssize(axes) <= rank + 1) {
    const auto place = axes.erase(dots);
    axes.insert(place, rank - std::ssize(axes), "?");
  }
  require(std::ssize(axes) == rank, "the layout {} does not suit {} axes", *this, rank);
  return axes;
}

void Layout::check(const Shape& shape) const {
  if (shape.has_rank()) of_rank(shape.rank());
}

std::optional<int64_t> Layout::find(std::string_view axis, int64_t rank) const {
  const Strings axes = of_rank(rank);
  const auto found = std::ranges::find(axes, canonical_name(axis));
  return found == axes.end() ? std::nullopt : std::optional(found - axes.begin());
}

Ints Layout::order_to(const Layout& target, int64_t rank) const {
  const Strings own = of_rank(rank);
  const Strings wanted = target.of_rank(rank);
  Ints order;
  for (const std::string& axis : wanted) {
    order.push_back(is_name(axis) ? find(axis, rank).value_or(-1) : -1);
  }
  // The axes that the two do not share keep their order.
  int64_t next = 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (order[axis] >= 0) continue;
    while (contains(order, next)) {
      ++next;
    }
    require(!is_name(own[next]) || !is_name(wanted[axis]),
            "the layout {} cannot become {}: it has no axis {}", *this, target, wanted[axis]);
    order[axis] = next;
  }
  return order;
}

Layout Layout::transposed(const Ints& order) const {
  if (empty()) return {};
  const Strings own = of_rank(std::ssize(order));
  Layout result;
  for (const int64_t axis : order) {
    result.axes_.push_back(own[axis]);
  }
  return result;
}

std::string to_string(const Layout& layout) {
  return layout.empty() ? "[...]" : concat("[{}]", join(layout.axes_, ","));
}

Layout layout_of(const Node& port) {
  for (const auto& [key, value] : port.metadata) {
    if (key == metadata_key) return Layout(value);
  }
  return {};
}

void set_layout(Node& port, const Layout& layout) {
  std::erase_if(port.metadata, [](const auto& entry) { return entry.first == metadata_key; });
  if (!layout.empty()) port.metadata.emplace_back(metadata_key, to_string(layout));
}

}  // namespace decant
