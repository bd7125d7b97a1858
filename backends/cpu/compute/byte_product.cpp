#include "decant/backends/cpu/compute/byte_product.h"

#include "decant/backends/cpu/compute/patches.h"
#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {

// Integer sums would not stay exact on their way through the result, so the depth is never cut.
void convolve_bytes(const Machine& machine, const Geometry& geometry, const ByteWeights& weights,
                    const ByteImages& images) {
  const Kernels& kernels = machine.kernels;
  const int64_t units = divide_up(weights.depth, kQuad);
  const bool gathers = !geometry.is_pointwise() || weights.depth % kQuad != 0 ||
                       images.input.stride % kQuad != 0 ||
                       reinterpret_cast<uintptr_t>(images.input.data) % kQuad != 0;
  const PatchGatherer patches(kernels, geometry, images.input, weights.depth / geometry.taps(),
                              images.zero_point);
  const auto panels_from = [&](int64_t column) {
    return weights.panels.from(column / kernels.panel_width, 0);
  };

  const ProductSize size{1, geometry.output_pixels(), weights.filters, units, gathers};
  for_each_block(machine, size, [&](int64_t, const Block& block) {
    const auto& [rows, columns, next_columns] = block;
    const int64_t stride = gathered_stride(units);
    const Scratch scratch(rows.size() * (gathers ? stride + 1 : 1));
    ConstRows left{reinterpret_cast<const float*>(images.input.row(rows.begin)),
                   images.input.stride / kQuad};
    if (gathers) {
      const Rows gathered{scratch.data(), stride};
      patches(rows, {0, weights.depth}, bytes_of(gathered));
      left = gathered;
    }
    auto* row_sums =
        reinterpret_cast<int32_t*>(scratch.data() + (gathers ? rows.size() * stride : 0));
    if (weights.columns.zero_points) {
      kernels.sum_bytes(bytes_of(left), {rows.size(), weights.depth}, row_sums);
    }
    const Product product{
        .a = left,
        .b = panels_from(columns.begin),
        .c = images.output.from(rows.begin, columns.begin),
        .extent = {rows.size(), columns.size()},
        .depth = units,
        .epilogue = epilogue_from({weights.bias, images.addend, images.activation}, rows.begin,
                                  columns.begin),
        .upcoming = next_columns.size() > 0 ? panels_from(next_columns.begin).data : nullptr};
    kernels.multiply_bytes({.product = product,
                            .bytes_per_row = weights.depth,
                            .left_step = images.step,
                            .left_zero_point = images.zero_point,
                            .row_sums = row_sums,
                            .columns = weights.columns,
                            .first_column = columns.begin,
                            .quantization = images.quantization,
                            .addend = images.byte_addend.from(rows.begin, columns.begin),
                            .result = images.byte_output.from(rows.begin, columns.begin)});
  });
}

}  // namespace decant::cpu
