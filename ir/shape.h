#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "decant/ir/dim.h"
#include "decant/ir/ints.h"

namespace decant {

/// What is known of a tensor's sizes: a Dim per axis, or not even the rank.
class Shape {
 public:
  /// A scalar's.
  Shape() = default;
  Shape(Dims dims);
  Shape(std::initializer_list<Dim> dims) : Shape(Dims(dims)) {}
  Shape(const Ints& sizes) : Shape(Dims(sizes.begin(), sizes.end())) {}

  static Shape unranked();
  static Shape unknown_of_rank(int64_t rank);

  bool has_rank() const { return has_rank_; }
  bool is_static() const;

  // These fail without a rank.
  const Dims& dims() const;
  int64_t rank() const { return std::ssize(dims()); }
  /// A negative axis counts from the back.
  const Dim& operator[](int64_t axis) const { return dims_[normalize_axis(axis, rank())]; }

  /// Fails unless the shape is static.
  Ints to_ints() const;
  /// Whether a tensor of these sizes is an instance of the shape.
  bool accepts(const Ints& sizes) const;

  bool operator==(const Shape&) const = default;

 private:
  Dims dims_;
  bool has_rank_ = true;
};

/// "[batch,3,?,1..512]", or "[...]" without a rank.
std::string to_string(const Shape& shape);

/// Reads one of `N`, `?`, `-1`, `lo..hi`, `..hi` and `lo..`.
Dim parse_dim(std::string_view text);
/// Reads a comma list of dimensions, or `...`, with or without brackets around it.
Shape parse_shape(std::string_view text);

Dim product(std::span<const Dim> dims);
/// NumPy broadcasting. Fails if the shapes do not broadcast.
Shape broadcast(const Shape& a, const Shape& b);
/// The most telling shape of which both are instances.
Shape generalize(const Shape& a, const Shape& b);

}  // namespace decant
