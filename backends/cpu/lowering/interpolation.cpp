#include <algorithm>

#include "decant/backends/cpu/lowering/lowering.h"
#include "decant/ir/ops/interpolate.h"

namespace decant::cpu {
namespace {

// Resamples the middle axis of a dense array that is seen as [outer, length, inner].
struct Resampler {
  void operator()(const Machine& machine, const float* input, float* output) const {
    const int64_t outputs = std::ssize(sources) / taps;
    machine.pool.for_ranges(outer * outputs, inner * taps, [&](Range rows) {
      for (int64_t row = rows.begin; row < rows.end;) {
        const int64_t first = row % outputs;
        const int64_t count = std::min(outputs - first, rows.end - row);
        const float* from = input + row / outputs * length * inner;
        if (inner == 1) {
          blend_numbers(from, {first, first + count}, output + row);
        } else {
          machine.kernels.blend({from, inner}, &sources[first * taps], &weights[first * taps], taps,
                                {output + row * inner, inner}, {count, inner});
        }
        row += count;
      }
    });
  }

  void blend_numbers(const float* from, Range outputs, float* to) const {
    for (int64_t output = outputs.begin; output < outputs.end; ++output) {
      float sum = 0;
      for (int64_t tap = output * taps; tap < (output + 1) * taps; ++tap) {
        if (weights[tap] != 0) sum += weights[tap] * from[sources[tap]];
      }
      *to++ = sum;
    }
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t taps;
  Ints sources;
  std::vector<float> weights;
};

std::optional<Views> plan_interpolation(Planner& planner, const Call& call) {
  Tensors arguments;
  for (size_t input = 1; input < call.inputs.size(); ++input) {
    if (!call.known[input].constant) return std::nullopt;
    arguments.push_back(call.known[input].constant->load());
  }
  const Ints order = call.inputs[0].order();
  std::vector<Resampling> passes = plan_resampling(call.attrs(), call.inputs[0].dims, arguments);
  View view = planner.dense(call.inputs[0], order);
  // The axis with the shortest rows is the slowest, so it goes while an enlarged image is small.
  std::ranges::sort(passes, {}, [&](const Resampling& pass) { return view.strides[pass.axis]; });
  for (Resampling& pass : passes) {
    Ints dims = view.dims;
    const int64_t length = std::exchange(dims[pass.axis], std::ssize(pass.sources) / pass.taps);
    const View result = planner.allocate(dims, order);
    const int64_t inner = result.strides[pass.axis];
    planner.emit({"resampling", 2.0 * result.size() * pass.taps},
                 Resampler{view.size() / length / inner,
                           length,
                           inner,
                           pass.taps,
                           std::move(pass.sources),
                           {pass.weights.begin(), pass.weights.end()}},
                 view, result);
    view = result;
  }
  return Views{view};
}

}  // namespace

Rule interpolation_rule(const Node& node) {
  if (node.is(ops::Interpolate) && is_f32(node.output())) return plan_interpolation;
  return {};
}

}  // namespace decant::cpu
