#pragma once

// Writing WGSL. Sizes and strides are written into the text as numbers.

#include <functional>

#include "decant/backends/plugin/view.h"
#include "decant/ir/attributes.h"

namespace decant::gpu {

/// Whether shaders can hold the type. A boolean takes 32 bits, and an i64 is a pair of such words.
bool is_held(ElementType type);
/// The host type with the same bytes.
ElementType stored_type(ElementType type);
std::string_view wgsl_type(ElementType type);
/// A finite number.
std::string literal(double number, ElementType type = ElementType::f32);

/// What the axes [first, end) add to the place of an element, given its row-major `index` among
/// them.
std::string offset_in(const View& view, std::string_view index, int64_t first = 0,
                      int64_t end = INT64_MAX);
/// The position on one axis of the element with this row-major index.
std::string coordinate(const Ints& dims, int64_t axis, std::string_view index);

/// One compute shader. Its kernel calls `store(i, value)` for the result's element with the
/// row-major index i, which passes the value through the `tail` and writes it.
class Shader {
 public:
  /// An element, `offset` places after the view's first.
  std::string read(const View& view, std::string_view offset);
  /// An element by its row-major index.
  std::string at(const View& view, std::string_view index) {
    return read(view, offset_in(view, index));
  }
  /// A statement that sets an element.
  std::string write(const View& view, std::string_view offset, std::string_view value);

  /// The kernel is `body`, which sees its `group` and its `lane` in that, both from 0.
  void set_groups(int64_t count, int64_t lanes, std::string body);
  /// The kernel is `body`, once for each `i` below the count.
  void set_elements(int64_t count, std::string_view body);

  /// The source, for a kernel whose values are of the type `computed`. `size_of` tells a buffer's
  /// bytes.
  std::string finish(ElementType computed, const View& result,
                     const std::function<uint64_t(int)>& size_of);
  /// In the order in which their pieces are bound.
  std::vector<int> buffers() const;
  int64_t groups() const { return groups_; }

  /// Functions and variables of the kernel's own.
  std::string declarations;
  /// Statements that see `i` and define `v1`, `v2` and so on from `v0`; and how many they define.
  std::string tail;
  int tail_length = 0;

 private:
  struct Binding {
    int buffer;
    ElementType type;
    bool is_written;
  };
  size_t bind(const View& view, bool is_written);
  std::string declare(size_t position, int64_t first_piece, int64_t pieces) const;

  std::vector<Binding> bindings_;
  std::string body_;
  int64_t groups_ = 0;
  int64_t lanes_ = 1;
};

}  // namespace decant::gpu
