#include "decant/backends/cpu/lowering/weight_store.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "decant/passes/recipes.h"

namespace decant::cpu {
namespace {

// What one job reads, in numbers: it stays in the L2 cache until it is packed.
constexpr int64_t kChunk = 32 * 1024;

// Smaller groups would spend more memory on their parameters than their codes save.
constexpr int64_t kLeastGroup = 8;
// A shallower product gains less from bf16 than it spends on rounding its left side.
constexpr int64_t kLeastBf16Depth = 16;

void read_floats(const Constant& constant, int64_t first, std::span<float> out) {
  constant.read(first * sizeof(float), std::as_writable_bytes(out));
}

// A matrix that outlives its factors' owner.
struct Source {
  explicit Source(const WeightMatrix& original)
      : matrix(original), scale(original.scale.begin(), original.scale.end()) {}

  WeightMatrix matrix;
  std::vector<float> scale;
};

using PanelSink = FunctionRef<void(int64_t column, Range rows, float* panel)>;

void pack_columns(const Kernels& kernels, const Source& source, Range range, PanelSink sink) {
  const WeightMatrix& matrix = source.matrix;
  const int64_t width = kernels.panel_width;
  const int64_t depth = matrix.depth;
  const int64_t count = range.size();
  const Scratch scratch(count * depth);
  const Scratch panels(2 * (depth + kQuad) * width);
  const Rows columns{scratch.data(), depth};
  read_floats(matrix.constant, matrix.first + range.begin * depth,
              {columns.data, columns.row(count)});
  if (!source.scale.empty()) {
    kernels.binary(Binary::multiply, {columns}, {{&source.scale[range.begin], 1}, true}, columns,
                   {count, depth});
  }
  float* by_channels = panels.data();
  float* by_taps = matrix.taps == 1 ? by_channels : by_channels + depth * width;
  const int64_t channels = depth / matrix.taps;
  for (int64_t at = 0; at < count; at += width) {
    pack_panels(kernels, {columns.data, 1, depth}, {0, depth}, {at, std::min(at + width, count)},
                {by_channels, 0});
    for (int64_t tap = 0; matrix.taps > 1 && tap < matrix.taps; ++tap) {
      kernels.copy({by_channels + tap * width, matrix.taps * width},
                   {by_taps + tap * channels * width, width}, {channels, width});
    }
    sink(range.begin + at, {0, depth}, by_taps);
  }
}

void pack_rows(const Kernels& kernels, const Source& source, Range range, PanelSink sink) {
  const WeightMatrix& matrix = source.matrix;
  const int64_t width = kernels.panel_width;
  const int64_t columns = matrix.columns;
  const int64_t count = range.size();
  const Scratch scratch(count * columns);
  const Scratch panel((count + kQuad) * width);
  const Rows rows{scratch.data(), columns};
  read_floats(matrix.constant, matrix.first + range.begin * columns, {rows.data, rows.row(count)});
  if (!source.scale.empty()) {
    kernels.binary(Binary::multiply, {rows}, {{source.scale.data(), 0}}, rows, {count, columns});
  }
  for (int64_t column = 0; column < columns; column += width) {
    pack_panels(kernels, {rows.data, columns, 1}, {0, count},
                {column, std::min(column + width, columns)}, {panel.data(), 0});
    sink(column, range, panel.data());
  }
}

// Appends rows of `filler` up to a multiple of `unit`, and returns the number of rows then.
int64_t fill_up(float* panel, int64_t rows, int64_t width, int64_t unit, float filler = 0) {
  std::fill(panel + rows * width, panel + round_up(rows, unit) * width, filler);
  return round_up(rows, unit);
}

// How many rows of a matrix share a parameter within each column; 0 if they do not form groups.
int64_t group_of(const Periodic& parameter, const WeightMatrix& matrix) {
  const int64_t whole = round_up(matrix.depth, 2);
  const int64_t run = parameter.run;
  if (parameter.numbers.size() == 1) return whole;
  if (!matrix.by_columns)
    return run == 1 && matrix.columns % parameter.numbers.size() == 0 ? whole : 0;
  if (run % matrix.depth == 0) return whole;
  return matrix.taps == 1 && matrix.depth % run == 0 && run % kLeastGroup == 0 ? run : 0;
}

// The width of the codes and the size of their groups, if all the matrices can share those.
std::optional<CompressedPanel> compressed_form(const std::vector<WeightMatrix>& matrices) {
  CompressedPanel form{.bits = 0, .group = round_up(matrices[0].depth, 2)};
  for (const WeightMatrix& matrix : matrices) {
    const Dequantization* steps = dequantization_of(matrix.constant);
    if (!steps) return std::nullopt;
    form.bits = std::max<int64_t>(form.bits, bit_width(steps->stored.type()));
    const auto fits = [&](const Periodic& parameter) {
      const int64_t group = group_of(parameter, matrix);
      form.group = std::gcd(form.group, group);
      return group != 0;
    };
    if (steps->zero_point && !fits(*steps->zero_point)) return std::nullopt;
    if (!std::ranges::all_of(steps->scales, fits)) return std::nullopt;
  }
  return form;
}

// What the stored integers of one column stand for, from one row on.
struct Parameters {
  Parameters(const WeightMatrix& matrix, int64_t column, int64_t row)
      : scale(matrix.scale.empty() ? 1 : matrix.scale[column]) {
    const Dequantization& steps = *dequantization_of(matrix.constant);
    const int64_t element =
        matrix.first + (matrix.by_columns ? column * matrix.depth + row : column);
    for (const Periodic& factor : steps.scales) {
      scale *= factor.at(element);
    }
    if (steps.zero_point) zero_point = steps.zero_point->at(element);
  }

  float scale;
  float zero_point = 0;
};

// Writes a row of zero points and a row of scales for each group.
void pack_parameters(const Source& source, Range columns, int64_t group, float offset, Rows out) {
  WeightMatrix matrix = source.matrix;
  matrix.scale = source.scale;
  for (int64_t column = columns.begin; column < columns.end; ++column) {
    for (int64_t index = 0; index * group < matrix.depth; ++index) {
      const Parameters parameters(matrix, column, index * group);
      out.row(2 * index)[column - columns.begin] = offset + parameters.zero_point;
      out.row(2 * index + 1)[column - columns.begin] = parameters.scale;
    }
  }
}

// The stored integers themselves, as floats.
WeightMatrix integers_of(WeightMatrix matrix) {
  matrix.constant = dequantized({dequantization_of(matrix.constant)->stored});
  matrix.scale = {};
  return matrix;
}

}  // namespace

bool holds_bytes(const WeightMatrix& matrix) {
  const std::optional<CompressedPanel> form = compressed_form({matrix});
  if (!form || form->bits != 8 || form->group < matrix.depth || matrix.depth > kMostIntegerDepth) {
    return false;
  }
  const auto is_byte = [](float x) { return x == std::rint(x) && x >= -128 && x <= 255; };
  const std::optional<Periodic>& zero_point = dequantization_of(matrix.constant)->zero_point;
  return !zero_point || std::ranges::all_of(zero_point->numbers, is_byte);
}

bool holds_centered_bytes(const WeightMatrix& matrix) {
  if (!holds_bytes(matrix)) return false;
  const Dequantization& steps = *dequantization_of(matrix.constant);
  const float center = is_signed(steps.stored.type()) ? 0 : 128;
  if (!steps.zero_point) return center == 0;
  return std::ranges::all_of(steps.zero_point->numbers, [&](float x) { return x == center; });
}

template <typename T>
T* WeightStore::allocate_columns(int64_t count) {
  static_assert(sizeof(T) == sizeof(float));
  return reinterpret_cast<T*>(memory_->allocate(round_up(count, kernels_.panel_width)));
}

const float* WeightStore::by_column(std::span<const float> numbers) {
  auto* copy = allocate_columns<float>(std::ssize(numbers));
  std::ranges::copy(numbers, copy);
  return copy;
}

Tensor WeightStore::load(const Constant& constant) {
  const auto bytes = static_cast<int64_t>(constant.byte_size());
  // Shape inference reads small constants before the store is filled.
  if (constant.source()->resident() || bit_width(constant.type()) < 8 || bytes <= kChunk) {
    return constant.load();
  }
  Tensor tensor(constant.type(), constant.dims(),
                memory_->allocate(divide_up(bytes, sizeof(float))), memory_);
  constexpr int64_t kBytesPerJob = 16 * kChunk * sizeof(float);
  for (int64_t offset = 0; offset < bytes; offset += kBytesPerJob) {
    const auto part = tensor.bytes().subspan(offset, std::min(kBytesPerJob, bytes - offset));
    jobs_.emplace_back([=] { constant.read(offset, part); });
  }
  return tensor;
}

PackedWeights WeightStore::pack(const std::vector<WeightMatrix>& matrices,
                                const WeightOptions& options) {
  PackedWeights weights{.depth = matrices.front().depth};
  Ints starts;
  for (const WeightMatrix& matrix : matrices) {
    starts.push_back(round_up(weights.columns, kernels_.panel_width));
    weights.columns = starts.back() + matrix.columns;
  }
  float* bias = allocate_columns<float>(weights.columns);
  for (size_t index = 0; index < matrices.size(); ++index) {
    std::ranges::copy(matrices[index].bias, bias + starts[index]);
  }
  weights.bias = bias;

  const std::optional<CompressedPanel> form =
      options.may_compress ? compressed_form(matrices) : std::nullopt;
  if (!form) {
    if (options.bf16 && weights.depth >= kLeastBf16Depth) weights.arithmetic = Arithmetic::bf16;
    store_floats(matrices, starts, weights);
    return weights;
  }
  weights.compressed = *form;
  store_codes(matrices, starts, weights);
  return weights;
}

ByteWeights WeightStore::pack_bytes(const WeightMatrix& matrix, int64_t runs) {
  const int64_t width = kernels_.panel_width;
  const float offset = is_signed(dequantization_of(matrix.constant)->stored.type()) ? 0 : -128;
  auto* bias = allocate_columns<float>(matrix.columns);
  auto* steps = allocate_columns<float>(matrix.columns);
  auto* zero_points = allocate_columns<int32_t>(matrix.columns);
  auto* sums = allocate_columns<int32_t>(matrix.columns);
  std::ranges::copy(matrix.bias, bias);
  bool is_centered = true;
  for (int64_t column = 0; column < matrix.columns; ++column) {
    const Parameters parameters(matrix, column, 0);
    steps[column] = parameters.scale;
    zero_points[column] = static_cast<int32_t>(parameters.zero_point + offset);
    sums[column] =
        static_cast<int32_t>(-parameters.zero_point) * static_cast<int32_t>(matrix.depth);
    is_centered &= zero_points[column] == 0;
  }

  const int64_t run_units = divide_up(matrix.depth / runs, kQuad);
  const int64_t stride = runs * run_units * width;
  const Rows panels{memory_->allocate(divide_up(matrix.columns, width) * stride), stride};
  schedule(integers_of(matrix), [=, &kernels = kernels_](int64_t column, Range rows, float* panel) {
    const Scratch totals(width);  // exact, as there are fewer than 2^16 rows
    kernels.reduce_box(Reduction::sum, {panel, {1, 1, rows.size()}, {0, 0, width}, width}, 1,
                       totals.data());
    for (int64_t at = 0; at < width; ++at) {
      std::atomic_ref(sums[column + at]) += static_cast<int32_t>(totals.data()[at]);
    }
    // From the last run back, because filling one up overwrites the start of the next.
    const int64_t length = rows.size() / runs;
    for (int64_t run = runs - 1; run >= 0; --run) {
      float* first = panel + run * length * width;
      kernels.join_as_bytes(
          first, fill_up(first, length, width, kQuad, -offset), offset,
          panels.row(column / width) + (run * run_units + rows.begin / kQuad) * width);
    }
  });
  return {runs == 1 ? matrix.depth : runs * run_units * kQuad,
          matrix.columns,
          panels,
          {steps, is_centered ? nullptr : zero_points, sums},
          bias};
}

void WeightStore::store_floats(const std::vector<WeightMatrix>& matrices, const Ints& starts,
                               PackedWeights& weights) {
  const int64_t width = kernels_.panel_width;
  const WeightMatrix& first = matrices.front();
  const Origin origin{first.constant.source(),
                      {first.first, first.depth, first.columns, first.taps},
                      first.by_columns,
                      weights.arithmetic};
  Rows unshared;
  Rows& panels = matrices.size() == 1 && first.scale.empty() ? packed_[origin] : unshared;
  if (!panels.data) {
    panels.stride = weights.panel_bytes(width) / static_cast<int64_t>(sizeof(float));
    panels.data = memory_->allocate(divide_up(weights.columns, width) * panels.stride);
    for (size_t index = 0; index < matrices.size(); ++index) {
      const Rows own = panels.from(starts[index] / width, 0);
      schedule(matrices[index],
               [=, &kernels = kernels_, bf16 = weights.arithmetic == Arithmetic::bf16](
                   int64_t column, Range rows, float* panel) {
                 float* target = own.row(column / width);
                 if (bf16) {
                   kernels.pair_as_bf16(panel, fill_up(panel, rows.size(), width, 2),
                                        target + rows.begin / 2 * width);
                 } else {
                   std::copy_n(panel, rows.size() * width, target + rows.begin * width);
                 }
               });
    }
  }
  weights.panels = panels;
}

void WeightStore::store_codes(const std::vector<WeightMatrix>& matrices, const Ints& starts,
                              PackedWeights& weights) {
  const int64_t width = kernels_.panel_width;
  const int64_t padded = round_up(weights.columns, width);
  const int64_t panel_bytes = weights.panel_bytes(width);
  CompressedPanel& compressed = weights.compressed;
  const int64_t groups = divide_up(weights.depth, compressed.group);
  float* parameters = memory_->allocate(2 * groups * padded);
  auto* codes = reinterpret_cast<uint8_t*>(
      memory_->allocate(divide_up(padded / width * panel_bytes, sizeof(float))));
  compressed = {codes, compressed.bits, parameters, compressed.group};

  for (size_t index = 0; index < matrices.size(); ++index) {
    const WeightMatrix& matrix = matrices[index];
    const ElementType type = dequantization_of(matrix.constant)->stored.type();
    const float offset = is_signed(type) ? 1 << (bit_width(type) - 1) : 0;
    const auto source = std::make_shared<const Source>(matrix);
    for (int64_t column = 0; column < matrix.columns; column += width) {
      float* of_panel = parameters + (starts[index] + column) * 2 * groups;
      jobs_.emplace_back([=, group = compressed.group] {
        pack_parameters(*source, {column, std::min(column + width, source->matrix.columns)}, group,
                        offset, {of_panel, width});
      });
    }

    uint8_t* own = codes + starts[index] / width * panel_bytes;
    schedule(integers_of(matrix), [=, &kernels = kernels_, bits = compressed.bits](
                                      int64_t column, Range rows, float* panel) {
      kernels.pair_as_codes(panel, fill_up(panel, rows.size(), width, 2), offset, bits,
                            own + column / width * panel_bytes + rows.begin * width * bits / 8);
    });
  }
}

void WeightStore::schedule(const WeightMatrix& matrix, Sink sink) {
  const auto shared = std::make_shared<const std::pair<Source, Sink>>(matrix, std::move(sink));
  const auto pack = matrix.by_columns ? pack_columns : pack_rows;
  const int64_t lines = matrix.by_columns ? matrix.columns : matrix.depth;
  const int64_t length = matrix.by_columns ? matrix.depth : matrix.columns;
  const int64_t step =
      round_up(divide_up(kChunk, length), matrix.by_columns ? kernels_.panel_width : 8);
  for (int64_t line = 0; line < lines; line += step) {
    jobs_.emplace_back([=, &kernels = kernels_] {
      pack(kernels, shared->first, {line, std::min(lines, line + step)}, shared->second);
    });
  }
}

std::shared_ptr<const void> WeightStore::fill(ThreadPool& pool) {
  pool.for_each(std::ssize(jobs_), [&](int64_t job) { jobs_[job](); });
  jobs_.clear();
  return memory_;
}

}  // namespace decant::cpu
