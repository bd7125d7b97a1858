// Ops that combine the elements along some axes or within windows.

#include <cfloat>

#include "decant/backends/gpu/planner.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/window.h"

namespace decant::gpu {
namespace {

struct Fold {
  std::string_view start;
  /// Of `a` and `b`.
  std::string_view step;
};
constexpr Fold sum{"0.0", "a + b"};
constexpr Fold product{"1.0", "a * b"};
constexpr Fold largest{"-infinity()", "larger(a, b)"};
constexpr Fold smallest{"infinity()", "smaller(a, b)"};

/// A shader with a workgroup for each set of elements that differ only along some axes.
class RowShader {
 public:
  RowShader(const Call& call, const Ints& axes) : call_(call) {
    const View given = call.input(0);
    const Ints order = with_innermost(row_major(given.rank()), normalize_axes(axes, given.rank()));
    const View x = given.transposed(order);
    const int64_t split = x.rank() - std::ssize(axes);
    rows_ = element_count(std::span(x.dims).first(split));
    length = element_count(std::span(x.dims).subspan(split));
    const auto offset = [&](const View& view) {
      return offset_in(view, "group", 0, split) + " + " + offset_in(view, "j", split);
    };
    element_ = shader_.read(x, offset(x));
    index_ = offset(
        View{.dims = given.dims, .strides = dense_strides(given.dims, row_major(given.rank()))}
            .transposed(order));
    shader_.declarations = "var<workgroup> parts: array<f32, 64>;\n";
    body_ = concat("var row_length = {};", literal(length));
  }

  /// Defines `name` as the fold of a term over the row's elements `x`.
  void fold(std::string_view name, const Fold& kind, std::string_view term) {
    body_ += concat(R"(
      var {0} = {1};
      for (var j = lane; j < {3}; j += 64) {{ let x = {4}; let a = {0}; let b = {5}; {0} = {2}; }}
      workgroupBarrier();
      parts[lane] = {0};
      workgroupBarrier();
      {0} = {1};
      for (var part = 0; part < 64; part++) {{ let a = {0}; let b = parts[part]; {0} = {2}; }})",
                    name, kind.start, kind.step, length, element_, term);
  }

  Views store_each(std::string_view value) {
    return finish(concat("for (var j = lane; j < {}; j += 64) {{ let x = {}; store({}, {}); }}",
                         length, element_, index_, value));
  }
  Views store_one(std::string_view value) {
    return finish(concat("if (lane == 0) {{ store(group, {}); }}", value));
  }

  int64_t length;

 private:
  Views finish(const std::string& ending) {
    shader_.set_groups(rows_, 64, body_ + ending);
    return call_.finish(shader_);
  }

  const Call& call_;
  Shader shader_;
  int64_t rows_;
  std::string element_;
  std::string index_;
  std::string body_;
};

Kernel reduction(const OpDef& op, const Fold& kind, std::string_view term,
                 std::string_view result) {
  const auto plan = [=](const Call& call) {
    RowShader rows(call, *call.known.ints(1));
    rows.fold("total", kind, term);
    return rows.store_one(result);
  };
  return {&op, 1, plan, is_f32};
}

Kernel softmax(const OpDef& op, std::string_view result) {
  const auto plan = [=](const Call& call) {
    RowShader rows(call, {call.node[attr::axis]});
    rows.fold("top", largest, "x");
    rows.fold("total", sum, "exp(x - top)");
    return rows.store_each(result);
  };
  return {&op, 1, plan, is_f32};
}

Views standardize(const Call& call) {
  RowShader rows(call, *call.known.ints(1));
  const std::string share = literal(1.0 / rows.length);
  rows.fold("mean", sum, concat("x * {}", share));
  if (!call.node[attr::normalize_variance]) return rows.store_each("x - mean");
  rows.fold("variance", sum, concat("(x - mean) * (x - mean) * {}", share));
  const std::string epsilon = literal(call.node[attr::epsilon]);
  const bool is_inside = call.node[attr::eps_mode] == EpsMode::inside_sqrt;
  return rows.store_each(is_inside ? concat("(x - mean) / sqrt(variance + {})", epsilon)
                                   : concat("(x - mean) / (sqrt(variance) + {})", epsilon));
}

Views pool(const Call& call) {
  const View x = call.input(0);
  const Ints& kernel = call.node[attr::kernel];
  const bool averages = call.node.is(ops::AvgPool);
  const bool counts_padding = averages && !call.node[attr::exclude_pad];
  const Ints dims = call.dims();
  std::string taps;
  std::string place =
      offset_in(x, concat("i / {}", element_count(std::span(dims).subspan(2))), 0, 2);
  std::string is_inside = "true";
  std::string counts = "true";
  int64_t axis = 2;
  for (const WindowAxis& along :
       Window(call.node.attrs(), std::ssize(kernel)).axes(x.dims, kernel)) {
    taps +=
        concat("let p{} = {} * {} - ({}) + {} * {};\n", axis, coordinate(dims, axis, "i"),
               along.stride, along.pad_begin, coordinate(kernel, axis - 2, "tap"), along.dilation);
    is_inside += concat(" && p{0} >= 0 && p{0} < {1}", axis, along.input);
    counts += concat(" && p{} < {}", axis, along.input + along.pad_end);
    place += concat(" + p{} * ({})", axis, x.strides[axis]);
    ++axis;
  }
  const Fold& kind = averages ? sum : largest;
  Shader shader;
  shader.set_elements(
      element_count(dims),
      concat(R"(
    var a = {};
    var count = 0.0;
    for (var tap = 0; tap < {}; tap++) {{
      {}
      if ({}) {{ let b = {}; a = {}; }}
      if ({}) {{ count += 1.0; }}
    }}
    store(i, {});)",
             kind.start, element_count(kernel), taps, is_inside, shader.read(x, place), kind.step,
             counts_padding ? counts : is_inside,
             averages ? "a / count" : concat("select(a, {}, count == 0.0)", literal(-FLT_MAX))));
  return call.finish(shader);
}

bool needs_no_indices(const Node& node) { return is_f32(node) && node.output(1)->uses().empty(); }

}  // namespace

Kernels reduction_kernels() {
  return {
      {&ops::AvgPool, 1, pool, is_f32},
      {&ops::MVN, 1, standardize, is_f32},
      {&ops::MaxPool, 1, pool, needs_no_indices},
      reduction(ops::ReduceL1, sum, "abs(x)", "total"),
      reduction(ops::ReduceL2, sum, "x * x", "sqrt(total)"),
      reduction(ops::ReduceMax, largest, "x", "total"),
      reduction(ops::ReduceMean, sum, "x", "total / row_length"),
      reduction(ops::ReduceMin, smallest, "x", "total"),
      reduction(ops::ReduceProd, product, "x", "total"),
      reduction(ops::ReduceSum, sum, "x", "total"),
      softmax(ops::LogSoftmax, "x - top - logarithm(total)"),
      softmax(ops::Softmax, "exp(x - top) / total"),
  };
}

}  // namespace decant::gpu
