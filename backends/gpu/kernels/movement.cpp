// Ops that only move elements. Most make a new view, and run nothing.

#include "decant/ir/ops/movement.h"

#include <algorithm>
#include <bit>

#include "decant/backends/gpu/planner.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/shapes.h"

namespace decant::gpu {
namespace {

Views reshape(const Call& call) {
  const std::optional<View> same = call.input(0).reshaped(call.dims());
  return {same ? *same : *call.planner.dense(call.input(0)).reshaped(call.dims())};
}

Views transpose(const Call& call) {
  const View x = call.input(0);
  Ints order = *call.known.ints(1);
  if (order.empty()) {
    order = row_major(x.rank());
    std::ranges::reverse(order);
  }
  return {x.transposed(normalize_axes(order, x.rank()))};
}

Views slice(const Call& call) {
  View x = call.input(0);
  const Ints starts = *call.known.ints(1);
  const Ints stops = *call.known.ints(2);
  const Ints steps = *call.known.ints(3);
  const Ints axes = call.known.count() > 4 ? *call.known.ints(4) : row_major(std::ssize(starts));
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = normalize_axis(axes[i], x.rank());
    const auto [first, count] = resolve_slice(x.dims[axis], starts[i], stops[i], steps[i]);
    x = x.sliced(axis, first.value(), count.value(), steps[i]);
  }
  return {x};
}

Views split(const Call& call) {
  const View x = call.input(0);
  const int64_t axis = normalize_axis(*call.known.integer(1), x.rank());
  Views parts;
  for (int64_t first = 0; parts.size() < call.outputs.size(); first += parts.back().dims[axis]) {
    parts.push_back(x.sliced(axis, first, call.dims(parts.size())[axis]));
  }
  return parts;
}

Views concatenate(const Call& call) {
  const View whole = call.planner.allocate(call.outputs[0].element, call.dims());
  const int64_t axis = normalize_axis(call.node[attr::axis], whole.rank());
  int64_t first = 0;
  for (size_t i = 0; i < call.known.count(); ++i) {
    const View part = call.input(i);
    call.planner.copy(part, whole.sliced(axis, first, part.dims[axis]));
    first += part.dims[axis];
  }
  return {whole};
}

Views pad(const Call& call) {
  const View x = call.input(0);
  const Ints before = *call.known.ints(1);
  const double fill = call.known.count() > 3 ? *call.known.real(3) : 0;
  std::string body = "var offset = 0;\nvar is_inside = true;\n";
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    body += concat(
        "let p{0} = {1} - ({2});\nis_inside = is_inside && p{0} >= 0 && p{0} < {3};\noffset += "
        "p{0} * ({4});\n",
        axis, coordinate(call.dims(), axis, "i"), before[axis], x.dims[axis], x.strides[axis]);
  }
  Shader shader;
  body += concat("var x = from_bits({}u);\nif (is_inside) {{ x = {}; }}\nstore(i, x);",
                 std::bit_cast<uint32_t>(static_cast<float>(fill)), shader.read(x, "offset"));
  shader.set_elements(element_count(call.dims()), body);
  return call.finish(shader);
}

Views gather(const Call& call) {
  const View data = call.input(0);
  const View indices = call.input(1);
  const int64_t axis = normalize_axis(*call.known.integer(2), data.rank());
  const int64_t inner = element_count(std::span(data.dims).subspan(axis + 1));
  const bool is_wide = indices.type == ElementType::i64;
  Shader shader;
  const std::string given = shader.at(indices, concat("i / {} % {}", inner, indices.size()));
  const std::string outer = offset_in(data, concat("i / {}", inner * indices.size()), 0, axis);
  const std::string place = concat("{} + index * ({}) + {}", outer, data.strides[axis],
                                   offset_in(data, concat("i % {}", inner), axis + 1));
  const std::string fault = call.planner.report_bad_index(shader, call.node);
  shader.set_elements(element_count(call.dims()),
                      concat(R"(
    let given = {0};
    var index = {1};
    if ({2} || index < -{3} || index >= {3}) {{ {4} return; }}
    if (index < 0) {{ index += {3}; }}
    store(i, {5});)",
                             given, is_wide ? "bitcast<i32>(given.x)" : "given",
                             is_wide ? "!fits_in_a_word(given)" : "false", data.dims[axis], fault,
                             shader.read(data, place)));
  return call.finish(shader);
}

/// One axis at a time, by the tables that every device uses.
Views interpolate(const Call& call) {
  Tensors arguments;
  for (size_t i = 1; i < call.known.count(); ++i) {
    arguments.push_back(call.known[i].constant->load());
  }
  View x = call.input(0);
  for (const Resampling& step : plan_resampling(call.node.attrs(), x.dims, arguments)) {
    Ints dims = x.dims;
    dims[step.axis] = call.dims()[step.axis];
    const int64_t entries = std::ssize(step.sources);
    const View sources = call.planner.upload(Tensor::of({entries}, step.sources), ElementType::i32);
    const View weights = call.planner.upload(Tensor::of({entries}, step.weights), ElementType::f32);
    const View others = x.sliced(step.axis, 0, 1).broadcast(dims);
    Shader shader;
    const std::string place = concat("{} + {} * ({})", offset_in(others, "i"),
                                     shader.read(sources, "entry"), x.strides[step.axis]);
    shader.set_elements(element_count(dims),
                        concat(R"(
      var sum = 0.0;
      for (var tap = 0; tap < {0}; tap++) {{
        let entry = {1} * {0} + tap;
        let weight = {2};
        if (weight != 0.0) {{ sum += weight * {3}; }}
      }}
      store(i, sum);)",
                               step.taps, coordinate(dims, step.axis, "i"),
                               shader.read(weights, "entry"), shader.read(x, place)));
    x = call.planner.allocate(ElementType::f32, dims);
    call.planner.launch(shader, x.type, x);
  }
  return {x};
}

bool pads_with_a_constant(const Node& node) {
  return is_f32(node) && node[attr::pad_mode] == PadMode::constant;
}
bool has_no_batch(const Node& node) { return node[attr::batch_dims] == 0; }

}  // namespace

Kernels movement_kernels() {
  return {
      {&ops::Broadcast, 1,
       [](const Call& call) { return Views{call.input(0).broadcast(call.dims())}; }},
      {&ops::Concat, no_arguments, concatenate},
      {&ops::Gather, 2, gather, has_no_batch},
      {&ops::Interpolate, 1, interpolate, is_f32},
      {&ops::Pad, 1, pad, pads_with_a_constant},
      {&ops::Reshape, 1, reshape},
      {&ops::Slice, 1, slice},
      {&ops::Squeeze, 1, reshape},
      {&ops::Transpose, 1, transpose},
      {&ops::Unsqueeze, 1, reshape},
      {&ops::VariadicSplit, 1, split},
  };
}

}  // namespace decant::gpu
