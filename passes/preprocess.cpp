#include "decant/passes/preprocess.h"

#include <algorithm>

#include "decant/ir/algebra.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/movement.h"
#include "decant/passes/patterns.h"
#include "decant/passes/reorder.h"

namespace decant {
namespace {

using enum ProcessingStep::Kind;

int64_t require_axis(const Layout& layout, std::string_view name, int64_t rank) {
  const std::optional<int64_t> axis = layout.find(name, rank);
  require(axis.has_value(), "its layout {} does not say which axis is {}", layout, name);
  return *axis;
}

Ints as_ints(const Reals& numbers) { return {numbers.begin(), numbers.end()}; }

Ints order_of(const ProcessingStep& step, int64_t rank) {
  require(std::ssize(step.numbers) == rank, "{} is no order for {} axes", as_ints(step.numbers),
          rank);
  return normalize_axes(as_ints(step.numbers), rank);
}

/// A tensor on its way to the far end of the steps.
class Pipeline {
 public:
  struct End {
    std::optional<ElementType> type;
    Layout layout;
    Shape shape = Shape::unranked();
  };

  Pipeline(Expr x, Layout layout, End end)
      : x_(x), layout_(std::move(layout)), end_(std::move(end)) {}

  const Layout& layout() const { return layout_; }

  Expr run(const std::vector<ProcessingStep>& steps) {
    for (const ProcessingStep& step : steps) {
      x_ = apply(step);
    }
    if (!layout_.empty() && !end_.layout.empty()) x_ = apply({convert_layout});
    return apply({convert_type});
  }

 private:
  Expr apply(const ProcessingStep& step) {
    switch (step.kind) {
      case convert_type:
        return cast(x_, step.type.value_or(end_.type.value_or(x_.type())));
      case convert_layout:
        return to_layout(step.layout.empty() ? end_.layout : step.layout);
      case ProcessingStep::Kind::transpose:
        layout_ = layout_.transposed(order_of(step, x_.rank()));
        return decant::transpose(x_, order_of(step, x_.rank()));
      case subtract:
        return x_ - by_channel(step);
      case divide:
        require(std::ranges::count(step.numbers, 0) == 0, "a scale must not be 0");
        return x_ / by_channel(step);
      case reverse_channels:
        return reversed(channel_axis(step));
      case mix_channels:
        return sum(x_ * by_channel(step), {channel_axis(step)}, Axes::keep);
      case resize_nearest:
        return resized(step, InterpolateMode::nearest);
      case resize_linear:
        return resized(step, InterpolateMode::linear_onnx);
      case resize_cubic:
        return resized(step, InterpolateMode::cubic);
      case crop:
        return cropped(as_ints(step.numbers));
      case clamp:
        require(step.numbers.size() == 2, "a clamp takes two numbers");
        break;
    }
    return clip(x_, step.numbers[0], step.numbers[1]);
  }

  int64_t channel_axis(const ProcessingStep& step) const {
    return step.axis ? *step.axis : require_axis(layout_, "C", x_.rank());
  }

  Expr to_layout(const Layout& target) {
    if (layout_ == target) return x_;
    require(!layout_.empty() && !target.empty(),
            "to change its layout, both the model's and the tensor's must be given");
    return decant::transpose(x_, std::exchange(layout_, target).order_to(target, x_.rank()));
  }

  Expr by_channel(const ProcessingStep& step) const {
    require(is_float(x_.type()), "its elements are {}, but a mean or a scale needs floats",
            x_.type());
    if (step.numbers.size() == 1) return x_.region().scalar(step.numbers[0], x_.type());
    const int64_t axis = channel_axis(step);
    require(may_equal(x_.shape()[axis], std::ssize(step.numbers)),
            "it has {} channels, but {} numbers were given", x_.shape()[axis], step.numbers.size());
    return {x_.region(), channel_constant(x_.region().builder(), step.numbers, x_.value(), axis)};
  }

  Expr reversed(int64_t axis) const {
    if (!x_.shape()[axis].is_static()) return flip(x_, axis);
    Ints channels = iota(0, x_.shape()[axis].value());
    std::ranges::reverse(channels);
    return gather(x_, channels, axis);
  }

  Expr resized(const ProcessingStep& step, InterpolateMode mode) const {
    Ints sizes = as_ints(step.numbers);
    Ints axes;
    for (const std::string_view name : {"H", "W"}) {
      axes.push_back(require_axis(layout_, name, x_.rank()));
      if (!step.numbers.empty()) continue;
      const Dim& size = end_.shape[require_axis(end_.layout, name, end_.shape.rank())];
      require(size.is_static(), "the model takes any {}, so the resize needs a size", name);
      sizes.push_back(size.value());
    }
    // Devices resize the last axes best.
    Ints order = iota(0, x_.rank());
    std::erase_if(order, [&](int64_t axis) { return contains(axes, axis); });
    order.insert(order.end(), axes.begin(), axes.end());
    const Attributes attrs{{attr::interpolate_mode, mode},
                           {attr::shape_calculation_mode, ShapeCalculation::sizes}};
    const Expr image = decant::transpose(x_, order);
    const Expr y = build(ops::Interpolate, {image, sizes, iota(x_.rank() - 2, x_.rank())}, attrs);
    return decant::transpose(y, inverse_order(order));
  }

  Expr cropped(const Ints& bounds) const {
    const auto middle = bounds.begin() + std::ssize(bounds) / 2;
    const Ints begin(bounds.begin(), middle);
    return build(ops::Slice, {x_, begin, Ints(middle, bounds.end()), Ints(begin.size(), 1)});
  }

  Expr x_;
  Layout layout_;
  End end_;
};

/// Fills in what the user has left unsaid of an input, by walking back from the model.
Processing completed(Processing known, const Node& parameter) {
  if (known.model_layout.empty()) known.model_layout = layout_of(parameter);
  for (auto step = known.steps.rbegin(); step != known.steps.rend(); ++step) {
    if (known.model_layout.empty()) known.model_layout = step->layout;
  }
  Shape shape = parameter.output()->shape();
  if (!shape.has_rank()) {
    if (known.tensor_layout.empty()) known.tensor_layout = known.model_layout;
    known.tensor_shape = known.tensor_shape.value_or(shape);
    return known;
  }

  Ints order = iota(0, shape.rank());
  for (auto step = known.steps.rbegin(); step != known.steps.rend(); ++step) {
    if (step->kind != ProcessingStep::Kind::transpose) continue;
    order = compose_orders(order, inverse_order(order_of(*step, shape.rank())));
  }
  if (known.tensor_layout.empty()) {
    known.tensor_layout = known.model_layout.transposed(order);
  } else if (!known.model_layout.empty()) {
    order = known.model_layout.order_to(known.tensor_layout, shape.rank());
  }
  Dims dims;
  for (const int64_t axis : order) {
    dims.push_back(shape[axis]);
  }
  const auto size_of_axis = [&](std::string_view name) -> Dim& {
    return dims[require_axis(known.tensor_layout, name, shape.rank())];
  };
  if (known.tensor_image_size) {
    size_of_axis("H") = known.tensor_image_size->at(0);
    size_of_axis("W") = known.tensor_image_size->at(1);
  }
  for (const ProcessingStep& step : known.steps) {
    if (step.kind == mix_channels) size_of_axis("C") = std::ssize(step.numbers);
  }
  known.tensor_shape = known.tensor_shape.value_or(dims);
  return known;
}

void label(Node& port, const Layout& layout, const Shape& shape) {
  layout.check(shape);
  set_layout(port, layout);
}

void replace_input(Graph& graph, size_t input, const Processing& given) {
  std::vector<Node*> parameters = graph.parameters();
  Node* old = parameters[input];
  const Processing processing = completed(given, *old);
  const ValueType own = old->output()->type();
  ValueType outer = own.with_shape(*processing.tensor_shape);
  outer.element = processing.tensor_type.value_or(own.element);
  Value* tensor = graph.add_parameter(old->name, outer);
  parameters[input] = tensor->producer();
  parameters[input]->aliases = old->aliases;
  label(*parameters[input], processing.tensor_layout, outer.shape);

  Region region{Builder(graph, old)};
  region.builder().name = old->name + "/preprocessing";
  const Expr x = Pipeline({region, tensor}, processing.tensor_layout,
                          {own.element, processing.model_layout, own.shape})
                     .run(processing.steps);
  require(!x.shape().has_rank() || !own.shape.has_rank() ||
              std::ranges::equal(x.shape().dims(), own.shape.dims(), may_equal),
          "the steps give the shape {}, but the model takes {}", x.shape(), own.shape);
  if (x.value() == tensor) tensor->names = old->output()->names;
  graph.replace(old->output(), x.value());
  graph.erase(old);
  graph.order_parameters(parameters);
  if (x.shape() != own.shape) graph.infer_types();
}

void extend_output(Graph& graph, Node* result, const Processing& processing) {
  Region region{Builder(graph, result)};
  region.builder().name = result->name + "/postprocessing";
  Value* own = result->input(0);
  const Layout layout =
      processing.model_layout.empty() ? layout_of(*result) : processing.model_layout;
  Pipeline pipeline({region, own}, layout, {processing.tensor_type, processing.tensor_layout});
  Value* y = pipeline.run(processing.steps).value();
  label(*result, pipeline.layout().empty() ? processing.tensor_layout : pipeline.layout(),
        y->shape());
  if (y == own) return;
  graph.set_input(result, 0, y);
  std::erase(own->names, result->name);
  y->names.push_back(result->name);
}

}  // namespace

void add_preprocessing(Graph& graph, size_t input, const Processing& processing) {
  const std::string name = graph.parameters().at(input)->name;
  with_context([&] { replace_input(graph, input, processing); }, "input '{}'", name);
}

void add_postprocessing(Graph& graph, size_t output, const Processing& processing) {
  Node* result = graph.results().at(output);
  with_context([&] { extend_output(graph, result, processing); }, "output '{}'", result->name);
}

}  // namespace decant
