// Ops that compute a tensor from a formula or draw it at random.

#include <bit>
#include <numbers>

#include "decant/frontends/onnx/importers.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/random.h"
#include "decant/ir/ops/reduction.h"

namespace decant::onnx {
namespace {

using enum ElementType;

constexpr double full_turn = 2 * std::numbers::pi;

Expr cos(Expr x) { return build(ops::Cos, {x}); }

Expr real_scalar(Expr x) { return cast(as_scalar(x), f64); }

/// a0 - a1 * cos(t) + a2 * cos(2t) over one turn of t.
ImportFunction cosine_window(double a0, double a1, double a2) {
  return [=](NodeReader& node) {
    const Expr size = node.input(0);
    const Expr period = real_scalar(size) - (node.flag("periodic", true) ? 0 : 1);
    const Expr angles = cast(arange(size), f64) * full_turn / period;
    return cast(a0 - a1 * cos(angles) + a2 * cos(angles * 2),
                node.element_type("output_datatype", f32));
  };
}

/// One triangle per column, between three neighbouring points that are evenly spaced in mels.
Expr mel_weight_matrix(NodeReader& node) {
  const Expr point_count = node.input(0) + 2;
  const Expr dft_length = node.input(1);
  const auto mels = [&](size_t input) { return log(real_scalar(node.input(input)) / 700 + 1); };
  const Expr step = (mels(4) - mels(3)) / real_scalar(point_count);
  const Expr hertz = (exp(cast(arange(point_count), f64) * step + mels(3)) - 1) * 700;
  const Expr points = floor(hertz * (real_scalar(dft_length) + 1) / real_scalar(node.input(2)));

  const Expr left = slice(points, 0, 0, -2);
  const Expr peak = slice(points, 0, 1, -1);
  const Expr right = slice(points, 0, 2, to_end);
  const Expr bins = unsqueeze(cast(arange(dft_length / 2 + 1), f64), {1});
  const Expr slope = where(bins < peak, (peak - bins) / maximum(peak - left, 1),
                           (bins - peak) / maximum(right - peak, 1));
  return cast(maximum(1 - slope, 0), node.element_type("output_datatype", f32));
}

Expr affine_grid(NodeReader& node) {
  const Expr theta = with_rank(node.input(0), 3);
  const Expr sizes = slice(node.input(1), 0, 2, to_end);
  const int64_t rank = fixed_size(sizes, 0, "the number of spatial axes");
  require(rank == 2 || rank == 3, "expected 2 or 3 spatial axes, found {}", rank);
  const bool align_corners = node.flag("align_corners");

  // Each point's coordinates run from the last axis to the first, and end in a 1.
  Exprs coordinates;
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const Expr size = cast(gather(sizes, axis, 0), widened(theta).type());
    const Expr index = cast(arange(gather(sizes, axis, 0)), size.type());
    const Expr fraction = align_corners ? index / maximum(size - 1, 1) : (index + 0.5) / size;
    coordinates.push_back(expand(along_axis(fraction * 2 - 1, axis, rank), {sizes}));
  }
  coordinates.push_back(filled(node.region(), 1, coordinates[0].type(), {sizes}));
  const Expr points = reshape(stack(coordinates, rank), {1, -1, rank + 1});
  return cast(reshape(matmul_transposed(points, widened(theta)), {size_of(theta, 0), sizes, rank}),
              theta.type());
}

/// Numbers in [0, 1), in f32 or f64. One seed serves several independent streams.
Expr seeded_uniform(Expr sizes, ElementType type, std::optional<int64_t> seed, int64_t stream) {
  if (type != f64) type = f32;
  Region& region = sizes.region();
  return build(ops::RandomUniform, {sizes, region.scalar(0, type), region.scalar(1, type)},
               {{attr::output_type, type},
                {attr::global_seed, seed.value_or(0)},
                {attr::op_seed, seed ? stream : 0}});
}

Expr uniform(NodeReader& node, Expr sizes, ElementType type, int64_t stream = 1) {
  const double* seed = node.find<double>("seed");
  if (!seed) return seeded_uniform(sizes, type, std::nullopt, stream);
  return seeded_uniform(sizes, type, std::bit_cast<uint32_t>(static_cast<float>(*seed)), stream);
}

using Distribution = Expr (*)(NodeReader& node, Expr sizes, ElementType type);

Expr uniform_between(NodeReader& node, Expr sizes, ElementType type) {
  const double low = node.real("low", 0);
  return uniform(node, sizes, type) * (node.real("high", 1) - low) + low;
}

/// By the Box-Muller transform.
Expr normal(NodeReader& node, Expr sizes, ElementType type) {
  const Expr radius = sqrt(log(1 - uniform(node, sizes, type, 1)) * -2);
  const Expr angle = uniform(node, sizes, type, 2) * full_turn;
  return radius * cos(angle) * node.real("scale", 1) + node.real("mean", 0);
}

ImportFunction draw(Distribution distribution) {
  return [distribution](NodeReader& node) {
    const ElementType type = node.element_type("dtype", f32);
    return cast(distribution(node, node.region().ints(node.get<Ints>("shape")), type), type);
  };
}

ImportFunction draw_like(Distribution distribution) {
  return [distribution](NodeReader& node) {
    const ElementType type = node.element_type("dtype", node.input(0).type());
    return cast(distribution(node, shape_of(node.input(0)), type), type);
  };
}

Expr bernoulli(NodeReader& node, Expr sizes, ElementType /*type*/) {
  const Expr chances = widened(node.input(0));
  return uniform(node, sizes, chances.type()) < chances;
}

Expr multinomial(NodeReader& node) {
  const Expr logits = with_rank(widened(node.input(0)), 2);
  const Expr odds = exp(logits - reduce(ops::ReduceMax, logits, Ints{1}, Axes::keep));
  const Expr ends = unsqueeze(build(ops::CumSum, {odds, 1}), {1});
  const Expr sizes =
      vector_of(node.region(), {size_of(logits, 0), node.count("sample_size", 1), 1});
  const Expr draws = uniform(node, sizes, logits.type()) * slice(ends, 2, -1, to_end);
  return sum(cast(slice(ends, 2, 0, -1) <= draws, node.element_type("dtype", i32)), {2});
}

Exprs dropout(NodeReader& node) {
  const Expr x = node.input(0);
  const Expr given_ratio = node.optional_input(1);
  const Expr training = node.optional_input(2);
  node.ignore("ratio");
  const int64_t* seed = node.find<int64_t>("seed");
  if (!training || training->scalar() == 0) {
    const ElementType mask_type = node.opset() >= 10 ? boolean : x.type();
    return {x, node.wants_output(1) ? filled(node.region(), 1, mask_type, {shape_of(x)}) : Expr()};
  }

  const Expr ratio = cast(training, f32) * (given_ratio ? cast(given_ratio, f32) : Operand(0.5));
  const Expr kept =
      seeded_uniform(shape_of(x), f32, seed ? std::optional(*seed) : std::nullopt, 1) >= ratio;
  return {x * cast(cast(kept, f32) / (1 - ratio), x.type()), kept};
}

}  // namespace

Importers generator_importers() {
  return {
      {"AffineGrid", 20, affine_grid},
      {"Bernoulli", 15, draw_like(bernoulli)},
      {"BlackmanWindow", 17, cosine_window(0.42, 0.5, 0.08)},
      {"Dropout", 7, dropout},
      {"HammingWindow", 17, cosine_window(25.0 / 46, 21.0 / 46, 0)},
      {"HannWindow", 17, cosine_window(0.5, 0.5, 0)},
      {"MelWeightMatrix", 17, mel_weight_matrix},
      {"Multinomial", 7, multinomial},
      {"RandomNormal", 1, draw(normal)},
      {"RandomNormalLike", 1, draw_like(normal)},
      {"RandomUniform", 1, draw(uniform_between)},
      {"RandomUniformLike", 1, draw_like(uniform_between)},
  };
}

}  // namespace decant::onnx
