#include "decant/passes/recipes.h"

#include <algorithm>

#include "decant/ir/strided.h"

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

class ScaledSource final : public Recipe {
 public:
  ScaledSource(const Constant& weights, std::vector<float> factors, int64_t run)
      : Recipe({weights}), weights_(weights), factors_(std::move(factors)), run_(run) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    weights_.read(offset, out);
    std::span rest(reinterpret_cast<float*>(out.data()), out.size() / sizeof(float));
    for (uint64_t position = offset / sizeof(float); !rest.empty();) {
      const size_t done = scale_front(rest, position);
      rest = rest.subspan(done);
      position += done;
    }
  }

 private:
  /// Scales as many elements as one vectorized loop can, and tells how many.
  size_t scale_front(std::span<float> elements, uint64_t position) const {
    const std::span factors = std::span(factors_).subspan(position / run_ % factors_.size());
    if (run_ == 1) {
      const size_t count = std::min(elements.size(), factors.size());
      for (size_t i = 0; i < count; ++i) {
        elements[i] *= factors[i];
      }
      return count;
    }
    const float factor = factors[0];
    const size_t count = std::min<size_t>(elements.size(), run_ - position % run_);
    for (float& element : elements.first(count)) {
      element *= factor;
    }
    return count;
  }

  Constant weights_;
  std::vector<float> factors_;
  int64_t run_;
};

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

}  // namespace

std::optional<Constant> scaled(const Constant& weights, std::vector<float> factors, int64_t run) {
  return unless_too_deep(weights.type(), weights.dims(),
                         std::make_shared<ScaledSource>(weights, std::move(factors), run));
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
