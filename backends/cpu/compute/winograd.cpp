#include <atomic>

#include "decant/backends/cpu/compute/convolution.h"
#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {
namespace {

// Each block of tiles pays for one transform of the weights, so blocks should be large; but their
// transformed inputs are read once per panel, so these should stay near the core.
constexpr int64_t kMostTiles = 54;
constexpr int64_t kLeastTiles = 24;

int64_t tile_count(const Geometry& geometry) {
  return geometry.batch * divide_up(geometry.y.output, kWinogradTile) *
         divide_up(geometry.x.output, kWinogradTile);
}

bool is_plain_three(const WindowAxis& axis) {
  return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
}

}  // namespace

bool prefers_winograd(const Kernels& kernels, const Geometry& geometry, int64_t channels,
                      int64_t filters, int64_t joined, Arithmetic direct) {
  if (!geometry.is_planar() || !is_plain_three(geometry.y) || !is_plain_three(geometry.x)) {
    return false;
  }
  // Costs are in vector multiply-adds. Those of the transforms and of gathering are measured.
  constexpr double kWeightTransform = 150;
  constexpr double kTileTransform = 300;
  constexpr double kGathering = 0.5;
  const auto vectors = [&](int64_t count) {
    return static_cast<double>(divide_up(count, kernels.lanes));
  };
  const double tiles = tile_count(geometry);
  const double blocks = divide_up(tile_count(geometry), kLeastTiles);
  const double filter_vectors = vectors(round_up(joined * filters, 2 * kernels.lanes));
  const double winograd =
      filter_vectors * joined * channels * (kWinogradPoints * tiles + kWeightTransform * blocks) +
      kTileTransform * tiles * (vectors(joined * channels) + filter_vectors);
  // A tile that is one vector wide waits for its sums, and takes as long as one of two.
  const double plain = (std::max(vectors(filters), 2.0) + kGathering) * joined * channels *
                       geometry.taps() * geometry.output_pixels();
  return winograd < (direct == Arithmetic::bf16 ? 0.55 : 0.85) * plain;
}

void convolve_by_winograd(const Machine& machine, const Convolution& convolution,
                          const Images& images) {
  const Geometry& geometry = convolution.geometry;
  const int64_t width = machine.kernels.panel_width;
  const int64_t channels = convolution.winograd_groups[0].depth / geometry.taps();
  const int64_t filters = convolution.winograd_groups[0].columns;
  const int64_t groups = std::ssize(convolution.winograd_groups);
  const int64_t tiles = tile_count(geometry);

  const int64_t threads = divide_up(machine.pool.threads(), groups);
  int64_t tile_blocks = divide_up(tiles, kMostTiles);
  if (tiles >= threads * kLeastTiles) tile_blocks = round_up(tile_blocks, threads);
  const int64_t filter_blocks =
      std::min(divide_up(filters, width), tile_blocks % threads == 0 ? 1 : threads);

  std::atomic<bool> finite = true;
  machine.pool.for_each(groups * filter_blocks * tile_blocks, [&](int64_t task) {
    const int64_t group = task / tile_blocks / filter_blocks;
    const Range own_tiles = share(tiles, tile_blocks, task % tile_blocks);
    const Range own_filters =
        share(filters, filter_blocks, task / tile_blocks % filter_blocks, width);
    const PackedWeights& weights = convolution.winograd_groups[group];
    const Epilogue epilogue{weights.bias, images.addend.from(0, group * filters),
                            convolution.activation};

    const int64_t zeros = round_up(channels, width);
    const int64_t inputs = divide_up(channels, kWinogradDepth) * kWinogradPoints *
                           winograd_point_stride(own_tiles.size(), kWinogradDepth);
    const int64_t panels = 6 * winograd_point_stride(kWinogradDepth, width);
    const int64_t products = kWinogradPoints * winograd_point_stride(own_tiles.size(), width);
    const Scratch scratch(zeros + inputs + panels + products);
    std::fill_n(scratch.data(), zeros, 0.0f);

    const bool block_is_finite = machine.kernels.winograd({
        .input = images.input.from(0, group * channels),
        .input_size = {geometry.y.input, geometry.x.input},
        .padding = {geometry.y.pad_begin, geometry.x.pad_begin},
        .channels = channels,
        .weights = weights.panels.from(own_filters.begin / width, 0),
        .output = images.output.from(0, group * filters + own_filters.begin),
        .output_size = {geometry.y.output, geometry.x.output},
        .filters = own_filters.size(),
        .epilogue = epilogue_from(epilogue, 0, own_filters.begin),
        .first_tile = own_tiles.begin,
        .tiles = own_tiles.size(),
        .zeros = scratch.data(),
        .transformed_input = scratch.data() + zeros,
        .transformed_weights = scratch.data() + zeros + inputs,
        .products = scratch.data() + zeros + inputs + panels,
    });
    if (!block_is_finite) finite = false;
  });
  if (!finite) convolve_directly(machine, convolution, images);
}

}  // namespace decant::cpu
