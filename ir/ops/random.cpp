#include "decant/ir/ops/random.h"

#include <array>
#include <cmath>
#include <random>

#include "decant/ir/convert.h"
#include "decant/ir/error.h"
#include "decant/ir/ops/common_attrs.h"

namespace decant {
namespace {

uint32_t low_half(uint64_t word) { return static_cast<uint32_t>(word); }
uint32_t high_half(uint64_t word) { return static_cast<uint32_t>(word >> 32); }

/// Philox 4x32-10 (Salmon et al., 2011): four random words for each value of a counter.
std::array<uint32_t, 4> philox(uint64_t key, uint64_t stream, uint64_t counter) {
  std::array words{low_half(counter), high_half(counter), low_half(stream), high_half(stream)};
  std::array keys{low_half(key), high_half(key)};
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * words[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * words[2];
    words = {high_half(second) ^ words[1] ^ keys[0], low_half(second),
             high_half(first) ^ words[3] ^ keys[1], low_half(first)};
    keys = {keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85};
  }
  return words;
}

/// As many bits as the type's fraction has, so that rounding never reaches 1.
int fraction_bits(ElementType type) {
  if (type == ElementType::bf16) return 7;
  if (type == ElementType::f16) return 10;
  return type == ElementType::f32 ? 23 : 32;
}

ValueTypes infer_random_uniform(const Inference& in) {
  const ElementType type = in.attrs[attr::output_type];
  require(is_float(type) && bit_width(type) >= 16, "random numbers of type {} are not supported",
          type);
  const std::optional<Dims> sizes = in.dims(0);
  return {{type, sizes ? Shape(*sizes) : Shape::unranked()}};
}

void evaluate_random_uniform(const Evaluation& run) {
  uint64_t key = run.attrs[attr::global_seed];
  const uint64_t stream = run.attrs[attr::op_seed];
  if (key == 0 && stream == 0) {
    thread_local std::random_device entropy;  // Making one takes longer than a small tensor.
    key = std::uniform_int_distribution<uint64_t>()(entropy);
  }
  const double low = to_real(run.inputs[1]);
  const double width = to_real(run.inputs[2]) - low;
  const int bits = fraction_bits(run.outputs[0].type());
  const double unit = std::ldexp(1.0, -bits);
  const uint64_t mask = (uint64_t{1} << bits) - 1;

  const Tensor numbers(ElementType::f64, run.outputs[0].dims());
  std::array<uint32_t, 4> words{};
  for (int64_t i = 0; i < numbers.size(); ++i) {
    if (i % 4 == 0) words = philox(key, stream, i / 4);
    numbers.data<double>()[i] = low + width * (static_cast<double>(words[i % 4] & mask) * unit);
  }
  run.store(numbers);
}

}  // namespace

const OpDef& ops::RandomUniform = define({
    .name = "RandomUniform",
    .opset = 8,
    .inputs = {3},
    .backend_attrs = {attr::output_type, {attr::op_seed, 0}, {attr::global_seed, 0}},
    .traits = {.impure = true},
    .infer = infer_random_uniform,
    .evaluate = evaluate_random_uniform,
});

}  // namespace decant
