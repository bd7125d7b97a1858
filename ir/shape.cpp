#include "decant/ir/shape.h"

#include <algorithm>

#include "decant/ir/error.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

void check_rank(int64_t rank) {
  require(rank <= max_rank, "a tensor has {} axes; the limit is {}", rank, max_rank);
}

}  // namespace

Shape::Shape(Dims dims) : dims_(std::move(dims)) {
  check_rank(rank());
  for (const Dim& dim : dims_) {
    require(!dim.is_static() || dim.value() >= 0, "an axis would have the negative size {}", dim);
  }
}

Shape Shape::unranked() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

Shape Shape::unknown_of_rank(int64_t rank) {
  check_rank(rank);
  Dims dims(std::max<int64_t>(rank, 0));
  std::ranges::generate(dims, [] { return Dim::unknown(); });
  return dims;
}

bool Shape::is_static() const { return has_rank_ && std::ranges::all_of(dims_, &Dim::is_static); }

const Dims& Shape::dims() const {
  require(has_rank_, "the rank of a tensor must be known here; give the model's input shapes");
  return dims_;
}

Ints Shape::to_ints() const {
  require(is_static(), "a fixed shape is needed, found {}", *this);
  Ints sizes(dims_.size());
  std::ranges::transform(dims_, sizes.begin(), &Dim::value);
  return sizes;
}

bool Shape::accepts(const Ints& sizes) const {
  const auto within = [](const Dim& dim, int64_t size) {
    return dim.bounds().min <= size && size <= dim.bounds().max;
  };
  return !has_rank_ || std::ranges::equal(dims_, sizes, within);
}

std::string to_string(const Shape& shape) {
  if (!shape.has_rank()) return "[...]";
  std::vector<std::string> dims;
  for (const Dim& dim : shape.dims()) {
    dims.push_back(to_string(dim));
  }
  return "[" + join(dims, ",") + "]";
}

Dim parse_dim(std::string_view text) {
  text = trim(text);
  if (text == "?" || text == "-1") return Dim::unknown();
  const size_t dots = text.find("..");
  const std::string_view low = trim(text.substr(0, dots));
  const std::string_view high = dots == std::string_view::npos ? low : trim(text.substr(dots + 2));
  Bounds bounds;
  if (!low.empty() || text.empty()) bounds.min = parse_integer(low);
  if (!high.empty()) bounds.max = parse_integer(high);
  require(0 <= bounds.min && bounds.min <= bounds.max, "'{}' is not a size or a range of sizes",
          text);
  return Dim::unknown(bounds);
}

Shape parse_shape(std::string_view text) {
  std::string_view list = trim(text);
  const bool enclosed = (list.starts_with('[') && list.ends_with(']')) ||
                        (list.starts_with('(') && list.ends_with(')'));
  if (enclosed) list = trim(list.substr(1, list.size() - 2));
  if (list == "...") return Shape::unranked();
  Dims dims;
  for (const std::string_view dim : split(list, ',')) {
    dims.push_back(with_context([&] { return parse_dim(dim); }, "in the shape '{}'", text));
  }
  return dims;
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) {
    result = result * dim;
  }
  return result;
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::unranked();
  Dims dims = a.rank() >= b.rank() ? a.dims() : b.dims();
  for (int64_t back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    const std::optional<Dim> size = broadcast(a[-back], b[-back]);
    require(size.has_value(), "the shapes {} and {} do not broadcast", a, b);
    dims[dims.size() - back] = *size;
  }
  return dims;
}

Shape generalize(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return Shape::unranked();
  Dims dims = a.dims();
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    if (a[axis] != b[axis]) dims[axis] = Dim::unknown();
  }
  return dims;
}

}  // namespace decant
