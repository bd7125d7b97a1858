#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "decant/ir/graph.h"

namespace decant {

/// Names for the axes of a model's input or output.
class Layout {
 public:
  /// Says nothing of any axis.
  Layout() = default;
  /// Reads `nchw` or `[n,c,h,w]`, in which `?` is one axis without a name and `...` any number.
  explicit Layout(std::string_view text);

  bool empty() const { return axes_.empty(); }
  /// Fails unless the layout suits the shape's rank.
  void check(const Shape& shape) const;
  /// Where a tensor of this rank has the axis. Fails if the layout does not suit the rank.
  std::optional<int64_t> find(std::string_view axis, int64_t rank) const;
  /// The order of the Transpose that takes a tensor from this layout to `target`.
  Ints order_to(const Layout& target, int64_t rank) const;
  Layout transposed(const Ints& order) const;

  /// "[N,C,H,W]", as IR has it.
  friend std::string to_string(const Layout& layout);
  bool operator==(const Layout&) const = default;

 private:
  Strings of_rank(int64_t rank) const;

  Strings axes_;
};

/// These two take a Parameter or a Result.
Layout layout_of(const Node& port);
void set_layout(Node& port, const Layout& layout);

}  // namespace decant
