#include "decant/backends/cpu/compute/attention.h"

#include <algorithm>
#include <limits>

#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {
namespace {

constexpr int64_t kQueriesAtOnce = 8 * kTileRows;
// For this few queries, as in decoding, packing the keys would take longer than the product.
constexpr int64_t kFewQueries = 3;

void hide_later_keys(Rows scores, Range queries, int64_t keys) {
  for (int64_t query = queries.begin; query < std::min(queries.end, keys); ++query) {
    float* row = scores.row(query - queries.begin);
    std::fill(row + query + 1, row + keys, -std::numeric_limits<float>::infinity());
  }
}

void attend_head(const Kernels& kernels, const Attention& attention, const Head& head,
                 Range queries) {
  const int64_t width = kernels.panel_width;
  const Range keys{0, attention.keys};
  const Range key_size{0, attention.key_size};
  const Range value_size{0, attention.value_size};
  const bool packs_keys = queries.size() > kFewQueries || head.transposed_key.row_stride != 1;

  const int64_t padded_keys = round_up(keys.size(), width);
  const Scratch key_memory(padded_keys * key_size.size());
  const Scratch value_memory(round_up(value_size.size(), width) * keys.size());
  const Scratch block_memory(kQueriesAtOnce * (padded_keys + key_size.size()));
  const Rows key_panels{key_memory.data(), key_size.size() * width};
  const Rows value_panels{value_memory.data(), keys.size() * width};
  const Rows scores{block_memory.data(), padded_keys};
  const Rows scaled{scores.row(kQueriesAtOnce), key_size.size()};
  if (packs_keys) pack_panels(kernels, head.transposed_key, key_size, keys, key_panels);
  pack_panels(kernels, head.value, keys, value_size, value_panels);

  const int64_t blocks = divide_up(queries.size(), kQueriesAtOnce);
  for (int64_t block = 0; block < blocks; ++block) {
    const Range part = share(queries.size(), blocks, block, kTileRows);
    const int64_t first = queries.begin + part.begin;
    const int64_t count = part.size();
    kernels.binary(Binary::multiply, {head.query.from(first, 0)}, {{&attention.scale, 0}, true},
                   scaled, {count, key_size.size()});
    Product scoring{.a = scaled,
                    .b = key_panels,
                    .c = scores,
                    .extent = {count, keys.size()},
                    .depth = key_size.size(),
                    .epilogue = {.addend = head.mask.from(first, 0)}};
    if (packs_keys) {
      kernels.multiply(scoring);
    } else {
      scoring.b = {head.transposed_key.data, head.transposed_key.column_stride};
      kernels.multiply_transposed(scoring);
    }
    if (head.keep.data) kernels.hide(head.keep.from(first, 0), scores, scoring.extent);
    if (attention.causal) hide_later_keys(scores, {first, first + count}, keys.size());
    kernels.softmax(scores, scores, scoring.extent);
    multiply_block(kernels,
                   {.left = {scores},
                    .right = {value_panels},
                    .result = head.output.from(first, 0),
                    .depth = keys.size()},
                   {{0, count}, value_size});
  }
}

}  // namespace

void attend(const Machine& machine, const Attention& attention,
            FunctionRef<Head(int64_t)> locate_head) {
  // Each part of a head packs its keys and values anew, so heads split only to balance threads.
  const int64_t threads = machine.pool.threads();
  const bool balanced = attention.heads % threads == 0 || attention.heads >= 4 * threads;
  const int64_t parts =
      balanced ? 1 : std::min(threads, divide_up(attention.queries, kQueriesAtOnce));
  machine.pool.for_each(attention.heads * parts, [&](int64_t task) {
    attend_head(machine.kernels, attention, locate_head(task / parts),
                share(attention.queries, parts, task % parts, kTileRows));
  });
}

}  // namespace decant::cpu
