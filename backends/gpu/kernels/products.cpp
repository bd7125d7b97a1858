// Matrix products, and convolutions as products whose right side is read through a window.

#include "decant/backends/gpu/planner.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/window.h"

namespace decant::gpu {
namespace {

/// A batch of products [rows, depth] x [depth, columns], whose results lie in that order.
struct Product {
  int64_t batch;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  /// Statements that return an element, given (b, m, k) and (b, k, n).
  std::string left;
  std::string right;
  /// Whether neighbours in memory differ in k, so that neighbouring lanes should too.
  bool left_runs_along_depth;
  bool right_runs_along_depth;
};

// 256 lanes share a tile of 64 x 64 results, and each keeps 4 x 4 of them in registers. The two
// panels take 8 KiB, a quarter of what Metal allows.
constexpr int64_t tile = 64;

std::string tiled(const Product& product, int64_t tile_rows, int64_t tile_columns) {
  const auto split = [](bool along_depth) {
    return along_depth ? "vec2(e % 16, e / 16)" : "vec2(e / 64, e % 64)";
  };
  return concat(R"(
    let b = group / {0};
    let top = group / {1} % {2} * 64;
    let start = group % {1} * 64;
    let y = lane / 16;
    let x = lane % 16;
    var sums: mat4x4<f32>;
    for (var first = 0; first < {4}; first += 16) {{
      for (var e = lane; e < 1024; e += 256) {{
        let l = {6};
        let r = {7};
        var pair = vec2(0.0);
        if (first + l.x < {4} && top + l.y < {3}) {{ pair.x = left(b, top + l.y, first + l.x); }}
        if (first + r.x < {4} && start + r.y < {5}) {{ pair.y = right(b, first + r.x, start + r.y); }}
        left_panel[l.x * 64 + l.y] = pair.x;
        right_panel[r.x * 64 + r.y] = pair.y;
      }}
      workgroupBarrier();
      for (var k = 0; k < 1024; k += 64) {{
        let row = vec4(right_panel[k + x], right_panel[k + x + 16], right_panel[k + x + 32], right_panel[k + x + 48]);
        sums[0] += left_panel[k + y] * row;
        sums[1] += left_panel[k + y + 16] * row;
        sums[2] += left_panel[k + y + 32] * row;
        sums[3] += left_panel[k + y + 48] * row;
      }}
      workgroupBarrier();
    }}
    for (var e = 0; e < 16; e++) {{
      let m = top + y + e / 4 * 16;
      let n = start + x + e % 4 * 16;
      if (m < {3} && n < {5}) {{ store((b * {3} + m) * {5} + n, sums[e / 4][e % 4]); }}
    }})",
                tile_rows * tile_columns, tile_columns, tile_rows, product.rows, product.depth,
                product.columns, split(product.left_runs_along_depth),
                split(product.right_runs_along_depth));
}

Views multiply(const Call& call, Shader& shader, const Product& product) {
  constexpr int64_t narrowest_tile = 8;
  const int64_t results = product.batch * product.rows * product.columns;
  shader.declarations = concat(
      "fn left(b: i32, m: i32, k: i32) -> f32 {{ {} }}\n"
      "fn right(b: i32, k: i32, n: i32) -> f32 {{ {} }}\n",
      product.left, product.right);
  if (std::min(product.rows, product.columns) < narrowest_tile) {
    shader.set_elements(results, concat(R"(
      let b = i / {0};
      var sum = 0.0;
      for (var k = 0; k < {3}; k++) {{ sum += left(b, i / {2} % {1}, k) * right(b, k, i % {2}); }}
      store(i, sum);)",
                                        product.rows * product.columns, product.rows,
                                        product.columns, product.depth));
  } else {
    const int64_t tile_rows = (product.rows + tile - 1) / tile;
    const int64_t tile_columns = (product.columns + tile - 1) / tile;
    shader.declarations +=
        "var<workgroup> left_panel: array<f32, 1024>;\nvar<workgroup> right_panel: array<f32, "
        "1024>;\n";
    shader.set_groups(product.batch * tile_rows * tile_columns, 256,
                      tiled(product, tile_rows, tile_columns));
  }
  return call.finish(shader, 2.0 * results * product.depth);
}

Views matmul(const Call& call) {
  View a = swap_last_axes(call.input(0), call.node[attr::transpose_a]);
  View b = swap_last_axes(call.input(1), call.node[attr::transpose_b]);
  if (a.rank() == 1) a = a.broadcast({1, a.dims[0]});
  if (b.rank() == 1) b = swap_last_axes(b.broadcast({1, b.dims[0]}));
  const Ints batch =
      broadcast_dims({a.dims.begin(), a.dims.end() - 2}, {b.dims.begin(), b.dims.end() - 2});
  const int64_t axis = std::ssize(batch);
  Shader shader;
  const auto reader = [&](View& matrices, const char* row, const char* column) {
    Ints dims = batch;
    dims.insert(dims.end(), matrices.dims.end() - 2, matrices.dims.end());
    matrices = matrices.broadcast(dims);
    const std::string place =
        concat("{} + {} * ({}) + {} * ({})", offset_in(matrices, "b", 0, axis), row,
               matrices.strides[axis], column, matrices.strides[axis + 1]);
    return concat("return {};", shader.read(matrices, place));
  };
  const std::string left = reader(a, "m", "k");
  const std::string right = reader(b, "k", "n");
  return multiply(call, shader,
                  {element_count(batch), a.dims[axis], a.dims[axis + 1], b.dims[axis + 1], left,
                   right, a.strides[axis + 1] == 1, b.strides[axis] == 1});
}

/// Statements that find the place `p<axis>` that a tap reads for an output, or return 0.
std::string tap_place(const WindowAxis& window, size_t axis, const std::string& output,
                      const std::string& tap, bool is_transposed) {
  const std::string outside =
      concat("if (p{0} < 0 || p{0} >= {1}) {{ return 0.0; }}\n", axis, window.input);
  if (!is_transposed) {
    return concat("let p{} = {} * {} - ({}) + {} * {};\n{}", axis, output, window.stride,
                  window.pad_begin, tap, window.dilation, outside);
  }
  return concat(
      "let r{0} = {1} + ({2}) - {3} * {4};\nif (r{0} < 0 || r{0} % {5} != 0) {{ return 0.0; "
      "}}\nlet p{0} = r{0} / {5};\n{6}",
      axis, output, window.pad_begin, tap, window.dilation, window.stride, outside);
}

/// Each image and group is a product of weights [outputs, inputs * taps] and the taps of each
/// pixel.
Views convolve(const Call& call, bool is_transposed) {
  const View x = call.input(0);
  View weights = call.input(1);
  if (weights.rank() == x.rank()) {
    Ints grouped = weights.dims;
    grouped.insert(grouped.begin(), 1);
    weights = weights.broadcast(grouped);
  }
  if (is_transposed) {
    Ints order = row_major(weights.rank());
    std::swap(order[1], order[2]);
    weights = weights.transposed(order);
  }
  const Window window(call.node.attrs(), x.rank() - 2);
  const Ints requested = call.known.count() > 2 ? *call.known.ints(2) : Ints{};
  const std::vector<WindowAxis> axes = is_transposed
                                           ? window.transposed_axes(x.dims, weights.dims, requested)
                                           : window.axes(x.dims, weights.dims);
  const int64_t groups = weights.dims[0];
  const Ints depth(weights.dims.begin() + 2, weights.dims.end());
  Ints pixels = call.dims();
  pixels.erase(pixels.begin(), pixels.begin() + 2);

  std::string right;
  std::string place = concat("b / {0} * ({1}) + (b % {0} * {2} + {3}) * ({4})", groups,
                             x.strides[0], depth[0], coordinate(depth, 0, "k"), x.strides[1]);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    WindowAxis along = axes[axis];
    along.input = x.dims[axis + 2];
    right += tap_place(along, axis, coordinate(pixels, axis, "n"), coordinate(depth, axis + 1, "k"),
                       is_transposed);
    place += concat(" + p{} * ({})", axis, x.strides[axis + 2]);
  }
  Shader shader;
  const std::string weight = concat("b % {} * ({}) + m * ({}) + {}", groups, weights.strides[0],
                                    weights.strides[1], offset_in(weights, "k", 2));
  const std::string left = concat("return {};", shader.read(weights, weight));
  right += concat("return {};", shader.read(x, place));
  return multiply(call, shader,
                  {x.dims[0] * groups, weights.dims[1], element_count(depth), element_count(pixels),
                   left, right, true, false});
}

}  // namespace

Kernels product_kernels() {
  const auto forward = [](const Call& call) { return convolve(call, false); };
  const auto backward = [](const Call& call) { return convolve(call, true); };
  return {
      {&ops::Convolution, 2, forward, is_f32, true},
      {&ops::ConvolutionBackpropData, 2, backward, is_f32, true},
      {&ops::GroupConvolution, 2, forward, is_f32, true},
      {&ops::GroupConvolutionBackpropData, 2, backward, is_f32, true},
      {&ops::MatMul, 2, matmul, is_f32, true},
  };
}

}  // namespace decant::gpu
