#include "random_graph.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "decant/ir/builder.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/reduction.h"
#include "decant/passes/rewrite.h"

namespace decant {
namespace {

constexpr int64_t max_elements = 20000;

/// Each step proposes nodes without much care. Shape inference rejects those that make no sense.
class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  RandomCase generate() && {
    pool_.push_back(input(random_dims()));
    for (int64_t steps = between(3, 14); steps > 0; --steps) {
      try_step(chance(0.75) ? pool_.back() : pick(pool_));
    }
    graph_.add_result("last", pool_.back());
    if (chance(0.5)) graph_.add_result("other", pick(pool_));
    remove_dead_nodes(graph_);
    forget_some_sizes();
    return {std::move(graph_), inputs_};
  }

 private:
  using Step = Value* (Generator::*)(Value*);

  void try_step(Value* x) {
    static const std::vector<Step> steps{
        &Generator::unary,       &Generator::unary,     &Generator::binary,
        &Generator::binary,      &Generator::binary,    &Generator::permute,
        &Generator::regroup,     &Generator::join,      &Generator::cut,
        &Generator::pad,         &Generator::reduce,    &Generator::normalize,
        &Generator::product,     &Generator::pool,      &Generator::convolution,
        &Generator::convolution, &Generator::attention, &Generator::lookup};
    try {
      Value* y = (this->*pick(steps))(x);
      const int64_t count = element_count(dims_of(y));
      if (count > 0 && count <= max_elements) pool_.push_back(y);
    } catch (const Error&) {
      return;
    }
  }

  int64_t between(int64_t low, int64_t high) { return low + random_() % (high - low + 1); }
  bool chance(double probability) { return std::bernoulli_distribution(probability)(random_); }

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  Ints numbers(int64_t count, int64_t low, int64_t high) {
    Ints list(std::max<int64_t>(count, 0));
    std::ranges::generate(list, [&] { return between(low, high); });
    return list;
  }

  Ints random_dims() {
    Ints dims = numbers(pick(Ints{1, 2, 3, 3, 4, 4, 4, 5}), 1, 6);
    if (chance(0.5)) dims[any_axis(dims)] = pick(Ints{8, 16, 19, 33});
    return dims;
  }

  static Ints dims_of(const Value* x) { return x->shape().to_ints(); }

  int64_t any_axis(const Ints& dims) {
    require(!dims.empty(), "a scalar has no axis");
    return between(0, std::ssize(dims) - 1);
  }

  Tensor noise(const Ints& dims, float low = -1, float high = 1) {
    Tensor tensor(ElementType::f32, dims);
    std::uniform_real_distribution distribution(low, high);
    std::ranges::generate(tensor.elements<float>(), [&] { return distribution(random_); });
    return tensor;
  }

  Value* input(const Ints& dims) {
    inputs_.push_back(noise(dims));
    return graph_.add_parameter(concat("x{}", inputs_.size()), {ElementType::f32, dims});
  }

  /// Mostly a constant, scaled so that a sum over `terms` products stays near 1.
  Value* operand(const Ints& dims, int64_t terms = 1) {
    if (chance(0.15)) return input(dims);
    const float limit = 1.5F / std::sqrt(static_cast<float>(terms));
    return b_.constant(noise(dims, -limit, limit));
  }

  Value* unary(Value* x) {
    if (chance(0.15)) return b_.op(ops::Clamp, {x}, {{attr::min, -0.3}, {attr::max, 0.6}});
    return b_.op(*pick<const OpDef*>({&ops::Relu, &ops::Sigmoid, &ops::Tanh, &ops::Abs,
                                      &ops::Negative, &ops::Gelu, &ops::Swish, &ops::HSwish,
                                      &ops::Erf, &ops::Elu, &ops::HSigmoid, &ops::SoftPlus}),
                 {x});
  }

  Value* binary(Value* x) {
    Ints dims = dims_of(x);
    std::ranges::replace_if(dims, [&](int64_t) { return chance(0.5); }, 1);
    dims.erase(dims.begin(), dims.begin() + between(0, std::ssize(dims)) / 2);
    if (chance(0.1)) return b_.divide(x, b_.constant(noise(dims, 0.5, 2)));
    if (chance(0.1)) return b_.op(ops::PRelu, {x, operand(dims)});
    Value* other = chance(0.5) ? operand(dims) : pick(pool_);
    if (chance(0.3)) std::swap(x, other);
    return b_.op(*pick<const OpDef*>({&ops::Add, &ops::Add, &ops::Subtract, &ops::Multiply,
                                      &ops::Multiply, &ops::Maximum, &ops::Minimum}),
                 {x, other});
  }

  Value* permute(Value* x) {
    Ints order = iota(0, x->rank());
    std::ranges::shuffle(order, random_);
    return b_.transpose(x, order);
  }

  Value* regroup(Value* x) {
    const int64_t axis = any_axis(dims_of(x));
    if (chance(0.3)) return b_.unsqueeze(x, {axis});
    Value* kept = b_.sizes_of(x, iota(0, axis));
    Value* rest = b_.ints(chance(0.5) ? Ints{-1} : Ints{between(1, 3), -1});
    return b_.reshape(x, b_.concat({kept, rest}, 0));
  }

  Value* join(Value* x) {
    const int64_t axis = any_axis(dims_of(x));
    Value* other = chance(0.5) ? unary(x) : pick(pool_);
    return b_.concat({x, other}, axis);
  }

  Value* cut(Value* x) {
    const int64_t axis = any_axis(dims_of(x));
    if (chance(0.3)) {
      Node* split =
          b_.node(ops::VariadicSplit, {x, b_.integer(axis), b_.ints({between(1, 2), -1})});
      return split->output(between(0, 1));
    }
    return b_.op(ops::Slice, {x, b_.ints({between(-4, 3)}), b_.ints({between(-9, 40)}),
                              b_.ints({pick(Ints{1, 1, 2, -1, -2})}), b_.ints({axis})});
  }

  Value* pad(Value* x) {
    Ints before = numbers(x->rank(), 0, 1);
    Ints after = numbers(x->rank(), 0, 1);
    if (x->rank() > 2 && chance(0.6)) before[0] = before[1] = after[0] = after[1] = 0;
    const PadMode mode = pick<PadMode>({PadMode::constant, PadMode::edge, PadMode::reflect});
    return b_.op(ops::Pad, {x, b_.ints(before), b_.ints(after)}, {{attr::pad_mode, mode}});
  }

  Value* lookup(Value* x) {
    const int64_t axis = any_axis(dims_of(x));
    const int64_t size = dims_of(x)[axis];
    return b_.gather(x, b_.ints(numbers(between(1, 4), -size, size - 1)), axis);
  }

  Value* some_axes(Value* x) {
    const int64_t first = any_axis(dims_of(x));
    return b_.ints(iota(first, between(first + 1, x->rank())));
  }

  Value* reduce(Value* x) {
    const OpDef& op =
        *pick<const OpDef*>({&ops::ReduceMean, &ops::ReduceMean, &ops::ReduceMax, &ops::ReduceMin});
    Value* axes = some_axes(x);
    return b_.op(op, {x, axes}, {{attr::keep_dims, chance(0.5)}});
  }

  Value* normalize(Value* x) {
    if (chance(0.3)) return b_.op(ops::Softmax, {x}, {{attr::axis, any_axis(dims_of(x))}});
    if (chance(0.5)) return b_.op(ops::MVN, {x, some_axes(x)}, {{attr::epsilon, 0.1}});
    const Ints channels{x->shape()[1].value()};
    return b_.op(ops::BatchNormInference,
                 {x, operand(channels), operand(channels), operand(channels),
                  b_.constant(noise(channels, 0.5, 2))},
                 {{attr::epsilon, 0.01}});
  }

  Value* product(Value* x) {
    const bool flip_a = x->rank() > 1 && chance(0.2);
    const bool flip_b = chance(0.3);
    const int64_t inner = x->shape()[flip_a ? -2 : -1].value();
    const int64_t columns = pick(Ints{1, 3, 8, 17, 40});
    Value* weights = operand(flip_b ? Ints{columns, inner} : Ints{inner, columns}, inner);
    return b_.op(ops::MatMul, {x, weights},
                 {{attr::transpose_a, flip_a}, {attr::transpose_b, flip_b}});
  }

  Value* attention(Value* x) {
    Value* scores = b_.op(ops::MatMul, {x, unary(x)}, {{attr::transpose_b, true}});
    scores = b_.multiply(scores, b_.scalar_like(0.2, x));
    if (chance(0.5)) scores = b_.add(scores, operand({scores->shape()[-1].value()}));
    return b_.op(ops::MatMul, {b_.op(ops::Softmax, {scores}, {{attr::axis, -1}}), x});
  }

  Attributes window(int64_t axes, int64_t most_padding) {
    return {{attr::strides, numbers(axes, 1, between(1, 2))},
            {attr::pads_begin, numbers(axes, 0, most_padding)},
            {attr::pads_end, numbers(axes, 0, most_padding)},
            {attr::auto_pad, chance(0.2) ? AutoPad::same_upper : AutoPad::explicit_pads}};
  }

  Value* convolution(Value* x) {
    const int64_t channels = x->shape()[1].value();
    const int64_t groups = pick(Ints{1, 1, 2, channels});
    const bool backward = chance(0.2);
    Ints dims{pick(Ints{1, 1, 3, 8, 18}), channels / groups};
    if (backward) std::swap(dims[0], dims[1]);
    const Ints kernel =
        chance(0.5) ? Ints(x->rank() - 2, pick(Ints{1, 3})) : numbers(x->rank() - 2, 1, 3);
    dims.insert(dims.end(), kernel.begin(), kernel.end());
    if (groups > 1) dims.insert(dims.begin(), groups);
    const OpDef& forward = groups > 1 ? ops::GroupConvolution : ops::Convolution;
    const OpDef& inverse =
        groups > 1 ? ops::GroupConvolutionBackpropData : ops::ConvolutionBackpropData;
    Value* weights = operand(dims, std::max<int64_t>(channels / groups, 1) * element_count(kernel));
    return b_.op(backward ? inverse : forward, {x, weights}, window(x->rank() - 2, 1));
  }

  Value* pool(Value* x) {
    Attributes attrs = window(x->rank() - 2, 1);
    attrs.set({attr::kernel, numbers(x->rank() - 2, 2, 3)});
    attrs.set({attr::rounding_type, chance(0.3) ? Rounding::ceil_torch : Rounding::floor});
    if (chance(0.5)) return b_.op(ops::MaxPool, {x}, attrs);
    return b_.op(ops::AvgPool, {x}, attrs.set({attr::exclude_pad, chance(0.5)}));
  }

  void forget_some_sizes() {
    for (Node* parameter : graph_.parameters()) {
      Dims dims = parameter->output()->shape().dims();
      for (Dim& dim : dims) {
        if (chance(0.25)) dim = Dim::unknown();
      }
      graph_.set_attrs(parameter, parameter_attributes({ElementType::f32, dims}));
    }
    graph_.infer_types();
  }

  std::mt19937 random_;
  Graph graph_;
  Builder b_{graph_};
  Values pool_;
  Tensors inputs_;
};

}  // namespace

RandomCase make_random_case(unsigned seed) { return Generator(seed).generate(); }

}  // namespace decant
