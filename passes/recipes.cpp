#include "decant/passes/recipes.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "decant/ir/convert.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/strided.h"
#include "decant/passes/reorder.h"

namespace decant {
namespace {

/// A recipe reads each of its inputs anew, so a deep one could take exponential time.
constexpr int max_steps = 16;

class Recipe : public ByteSource {
 public:
  explicit Recipe(const std::vector<Constant>& inputs) {
    for (const Constant& input : inputs) {
      if (const auto* recipe = dynamic_cast<const Recipe*>(input.source().get())) {
        steps_ += recipe->steps_;
      }
    }
  }

  bool too_deep() const { return steps_ > max_steps; }

 private:
  int steps_ = 1;
};

std::optional<Constant> unless_too_deep(ElementType type, Ints dims,
                                        const std::shared_ptr<const Recipe>& recipe) {
  if (recipe->too_deep()) return std::nullopt;
  return Constant(type, std::move(dims), recipe);
}

std::span<float> as_floats(std::span<std::byte> bytes) {
  return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
}

/// Combines each element with its number. The first of them is the tensor's `position`-th.
template <class Combine>
void combine(std::span<float> elements, uint64_t position, const Periodic& operand,
             Combine function) {
  const size_t run = operand.numbers.size() == 1 ? SIZE_MAX : operand.run;
  while (!elements.empty()) {
    const std::span numbers =
        std::span(operand.numbers).subspan(position / run % operand.numbers.size());
    const size_t count =
        std::min(elements.size(), run == 1 ? numbers.size() : run - position % run);
    if (run == 1) {
      std::ranges::transform(elements.first(count), numbers, elements.begin(), function);
    } else {
      std::ranges::transform(elements.first(count), elements.begin(),
                             [&, number = numbers[0]](float x) { return function(x, number); });
    }
    elements = elements.subspan(count);
    position += count;
  }
}

class ScaledSource final : public Recipe {
 public:
  ScaledSource(const Constant& weights, Periodic factors)
      : Recipe({weights}), weights_(weights), factors_(std::move(factors)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    weights_.read(offset, out);
    combine(as_floats(out), offset / sizeof(float), factors_, std::multiplies());
  }

 private:
  Constant weights_;
  Periodic factors_;
};

class DequantizedSource final : public Recipe {
 public:
  explicit DequantizedSource(Dequantization steps)
      : Recipe({steps.stored}), steps_(std::move(steps)) {}

  const Dequantization& steps() const { return steps_; }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    const std::span<float> elements = as_floats(out);
    const uint64_t first = offset / sizeof(float);
    const Tensor stored = steps_.stored.load(first, std::ssize(elements));
    const int mask = (1 << bit_width(stored.type())) - 1;
    const int sign = is_signed(stored.type()) ? (mask + 1) / 2 : 0;
    std::ranges::transform(stored.elements<uint8_t>(), elements.begin(), [=](uint8_t bits) {
      return static_cast<float>(((bits & mask) ^ sign) - sign);
    });
    if (steps_.zero_point) combine(elements, first, *steps_.zero_point, std::minus());
    for (const Periodic& scale : steps_.scales) {
      combine(elements, first, scale, std::multiplies());
    }
  }

 private:
  Dequantization steps_;
};

/// `operand` as it broadcasts to `dims`, if the axes along which it varies are neighbours.
std::optional<Periodic> as_periodic(const Constant& operand, const Ints& dims) {
  Ints own = operand.dims();
  if (own.size() > dims.size()) return std::nullopt;
  own.insert(own.begin(), dims.size() - own.size(), 1);
  size_t end = own.size();
  while (end > 0 && own[end - 1] == 1) {
    --end;
  }
  const size_t begin =
      std::ranges::find_if(own, [](int64_t size) { return size != 1; }) - own.begin();
  if (begin < end && !std::equal(own.begin() + begin, own.begin() + end, dims.begin() + begin)) {
    return std::nullopt;
  }
  return Periodic{to_vector<float>(operand.load()), element_count(std::span(dims).subspan(end))};
}

/// The elements [first, first + count) of `operand` after it is broadcast to `dims`.
Tensor broadcast_range(const Tensor& operand, const Ints& dims, int64_t first, int64_t count) {
  if (operand.size() == 1) return operand.reshaped({});
  const Ints strides = broadcast_strides(operand.dims(), std::ssize(dims));
  const Ints dense = strides_of(dims);
  Tensor range(operand.type(), {count});
  for (int64_t done = 0; done < count;) {
    int64_t start = 0;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      start += (first + done) / dense[axis] % dims[axis] * strides[axis];
    }
    const int64_t run = std::min(count - done, dims.back() - (first + done) % dims.back());
    copy_elements(gather_strided(operand, {run}, {strides.back()}, start), 0, range, done, run);
    done += run;
  }
  return range;
}

class ElementwiseSource final : public Recipe {
 public:
  ElementwiseSource(const Node& node, const std::vector<Constant>& inputs)
      : Recipe(inputs),
        op_(node.op()),
        attrs_(node.attrs()),
        dims_(node.output()->shape().to_ints()),
        width_(element_size(node.output()->element())) {
    for (const Constant& input : inputs) {
      inputs_.push_back(is_whole(input) ? input : Constant(input.load()));
    }
  }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    // The reference ops widen their operands, and those copies should stay in cache.
    constexpr size_t block = 8192;
    for (size_t done = 0; done < out.size(); done += block * width_) {
      const int64_t first = (offset + done) / width_;
      const int64_t count = std::min(block, (out.size() - done) / width_);
      Tensors operands;
      for (const Constant& input : inputs_) {
        operands.push_back(is_whole(input) ? input.load(first, count)
                                           : broadcast_range(input.load(), dims_, first, count));
      }
      const Tensor result = broadcast_to(compute(op_, operands, attrs_), {count});
      std::ranges::copy(result.bytes(), out.begin() + done);
    }
  }

 private:
  bool is_whole(const Constant& input) const { return input.size() == element_count(dims_); }

  const OpDef& op_;
  Attributes attrs_;
  Ints dims_;
  size_t width_;
  std::vector<Constant> inputs_;
};

class TransposedSource final : public Recipe {
 public:
  TransposedSource(const Constant& weights, Ints order)
      : Recipe({weights}),
        weights_(weights),
        order_(std::move(order)),
        dims_(compose_orders(weights.dims(), order_)),
        own_strides_(strides_of(weights.dims())) {}

  const Constant& weights() const { return weights_; }
  const Ints& order() const { return order_; }
  const Ints& dims() const { return dims_; }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    const int bits = bit_width(weights_.type());
    const bool stays_local = order_[0] == 0;
    if (out.size() < least_slab_read || bits < 8 || stays_local) {
      const int64_t first = offset * 8 / bits;
      const int64_t count = std::min<int64_t>(out.size() * 8 / bits, weights_.size() - first);
      return Constant(load(first, count)).read(0, out);
    }
    while (!out.empty()) {
      const size_t count = read_from_slab(offset, out);
      offset += count;
      out = out.subspan(count);
    }
  }

 private:
  // A block of the result may need some of every block of the weights. So a reader that goes
  // through them block by block is served from a larger slab, which its thread keeps until it is
  // used up.
  static constexpr size_t least_slab_read = 16 << 10;
  static constexpr size_t slab_bytes = 10 << 20;

  struct Slab {
    uint64_t offset;
    Tensor elements;
  };

  size_t read_from_slab(uint64_t offset, std::span<std::byte> out) const {
    thread_local std::shared_ptr<const Slab> kept;
    const uint64_t start = offset / slab_bytes * slab_bytes;
    std::unique_lock lock(mutex_);
    kept = last_slab_.lock();
    if (!kept || kept->offset != start) {
      const size_t width = element_size(weights_.type());
      const uint64_t size = std::min<uint64_t>(slab_bytes, weights_.byte_size() - start);
      kept = nullptr;
      last_slab_ = kept =
          std::make_shared<const Slab>(Slab{start, load(start / width, size / width)});
    }
    lock.unlock();
    const std::span rest = kept->elements.bytes().subspan(offset - start);
    const size_t count = std::min(rest.size(), out.size());
    std::ranges::copy(rest.first(count), out.begin());
    if (count == rest.size()) kept = nullptr;
    return count;
  }

  Tensor load(int64_t first, int64_t count) const {
    Tensor box = load_box(first, count);
    if (box.size() == count) return box;
    const Tensor elements(weights_.type(), {count});
    for (int64_t done = 0; done < count; done += box.size()) {
      if (done > 0) box = load_box(first + done, count - done);
      copy_elements(box, 0, elements, done, box.size());
    }
    return elements;
  }

  /// As many of the result's elements from `first` on as make a box, and at most `limit`.
  Tensor load_box(int64_t first, int64_t limit) const {
    const Ints strides = strides_of(dims_);
    Ints extents(dims_.size(), 1);
    int64_t start = 0;
    for (size_t axis = 0; axis < dims_.size(); ++axis) {
      const int64_t index = first / strides[axis] % dims_[axis];
      start += index * own_strides_[order_[axis]];
      if (first % strides[axis] != 0 || limit < strides[axis]) continue;
      extents[order_[axis]] = std::min(dims_[axis] - index, limit / strides[axis]);
    }
    if (extents == weights_.dims()) return transposed(weights_.load(), order_);
    const Tensor box(weights_.type(), extents);
    fill(box, 0, start, extents);
    return transposed(box, order_);
  }

  /// Copies a box of the weights. It is read together with its gaps once those are short.
  void fill(const Tensor& box, int64_t position, int64_t start, Ints extents) const {
    constexpr int64_t longest_read = 64 * 1024;
    constexpr int64_t longest_gap = 1024;
    int64_t span = 1;
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      span += (extents[axis] - 1) * own_strides_[axis];
    }
    const int64_t count = element_count(extents);
    const auto outer = std::ranges::find_if(extents, [](int64_t extent) { return extent > 1; });
    if (span == 1 || (span <= longest_read && span - count <= longest_gap * *outer)) {
      const Tensor part = gather_strided(weights_.load(start, span), extents, own_strides_);
      copy_elements(part, 0, box, position, count);
      return;
    }
    const int64_t whole = std::exchange(*outer, *outer / 2);
    const int64_t skipped = *outer * own_strides_[outer - extents.begin()];
    fill(box, position, start, extents);
    position += element_count(extents);
    *outer = whole - *outer;
    fill(box, position, start + skipped, extents);
  }

  Constant weights_;
  Ints order_;
  Ints dims_;
  Ints own_strides_;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const Slab> last_slab_;
};

}  // namespace

std::optional<Constant> transposed(const Constant& weights, const Ints& order) {
  const auto* earlier = dynamic_cast<const TransposedSource*>(weights.source().get());
  if (earlier && earlier->dims() == weights.dims()) {
    return transposed(earlier->weights(), compose_orders(earlier->order(), order));
  }
  if (moves_only_unit_axes(weights.dims(), order)) {
    return weights.reshaped(compose_orders(weights.dims(), order));
  }
  const auto recipe = std::make_shared<TransposedSource>(weights, order);
  return unless_too_deep(weights.type(), recipe->dims(), recipe);
}

Constant dequantized(Dequantization steps) {
  const Ints dims = steps.stored.dims();
  return {ElementType::f32, dims, std::make_shared<DequantizedSource>(std::move(steps))};
}

const Dequantization* dequantization_of(const Constant& constant) {
  const auto* source = dynamic_cast<const DequantizedSource*>(constant.source().get());
  return source ? &source->steps() : nullptr;
}

std::optional<Constant> computed_dequantization(const Node& node) {
  if (node.outputs().size() != 1 || node.output()->element() != ElementType::f32)
    return std::nullopt;
  const Constant& input = *node.input(0)->constant();
  if (input.size() == 0) return std::nullopt;
  if (node.is(ops::Convert)) {
    const int bits = bit_width(input.type());
    if (!is_integer(input.type()) || (bits != 8 && bits != 4)) return std::nullopt;
    return dequantized({input});
  }
  const Dequantization* so_far = dequantization_of(input);
  if (!so_far) return std::nullopt;
  const bool centers = node.is(ops::Subtract) && !so_far->zero_point && so_far->scales.empty();
  if (!centers && !node.is(ops::Multiply)) return std::nullopt;
  std::optional<Periodic> operand = as_periodic(*node.input(1)->constant(), input.dims());
  if (!operand) return std::nullopt;
  Dequantization steps = *so_far;
  (centers ? steps.zero_point.emplace() : steps.scales.emplace_back()) = std::move(*operand);
  return dequantized(std::move(steps)).reshaped(input.dims());
}

std::optional<Constant> scaled(const Constant& weights, std::vector<float> factors, int64_t run) {
  Periodic scale{std::move(factors), run};
  if (const Dequantization* so_far = dequantization_of(weights)) {
    Dequantization steps = *so_far;
    steps.scales.push_back(std::move(scale));
    return dequantized(std::move(steps)).reshaped(weights.dims());
  }
  return unless_too_deep(weights.type(), weights.dims(),
                         std::make_shared<ScaledSource>(weights, std::move(scale)));
}

std::optional<Constant> computed_elementwise(const Node& node) {
  const Value* output = node.output();
  if (bit_width(output->element()) < 8) return std::nullopt;
  std::vector<Constant> inputs;
  for (const Value* input : node.inputs()) {
    inputs.push_back(*input->constant());
  }
  return unless_too_deep(output->element(), output->shape().to_ints(),
                         std::make_shared<ElementwiseSource>(node, inputs));
}

}  // namespace decant
