#include "decant/ir/convert.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "decant/ir/error.h"
#include "decant/ir/small_float.h"

// Every conversion passes through the widest type of its source's kind (f64, i64 or u64), which
// holds the source exactly. That keeps the number of loops linear in the number of types.

namespace decant {
namespace {

template <class T>
concept HalfFloat = std::is_same_v<T, Eigen::half> || std::is_same_v<T, Eigen::bfloat16>;

/// Calls `action` with a value of the C++ type that stores `type`; any byte for a narrow type.
template <class Action>
void with_storage_type(ElementType type, Action&& action) {
  using enum ElementType;
  switch (type) {
    case u16:
      return action(uint16_t{});
    case u32:
      return action(uint32_t{});
    case u64:
      return action(uint64_t{});
    case i8:
      return action(int8_t{});
    case i16:
      return action(int16_t{});
    case i32:
      return action(int32_t{});
    case i64:
      return action(int64_t{});
    case bf16:
      return action(Eigen::bfloat16{});
    case f16:
      return action(Eigen::half{});
    case f32:
      return action(float{});
    case f64:
      return action(double{});
    default:
      return action(uint8_t{});
  }
}

bool is_small_float(ElementType type) { return is_float(type) && bit_width(type) <= 8; }

/// Rounds to odd, so that a second rounding to a narrower float is as good as a single one.
float to_sticky_float(double value) {
  const auto rounded = static_cast<float>(value);
  if (rounded == value || !std::isfinite(rounded)) return rounded;
  const uint32_t overshoot = std::abs(rounded) > std::abs(value) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(rounded) - overshoot) | 1U);
}

template <class To, class Wide>
To narrow(Wide value) {
  if constexpr (HalfFloat<To>) {
    return To(to_sticky_float(static_cast<double>(value)));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<Wide>) {
    if (std::isnan(value)) return 0;
    if (value >= 0x1p63 && std::is_signed_v<To>) return std::numeric_limits<To>::max();
    if (value >= 0x1p64) return std::numeric_limits<To>::max();
    if (value >= 0x1p63) return static_cast<To>(static_cast<uint64_t>(value));
    if (value < -0x1p63) return std::numeric_limits<To>::min();
    return static_cast<To>(static_cast<int64_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

template <class Wide>
void load(const Tensor& from, int64_t start, std::span<Wide> block) {
  const ElementType type = from.type();
  const auto widen_bytes = [&](auto widen) {
    std::transform(from.data<uint8_t>() + start, from.data<uint8_t>() + start + block.size(),
                   block.begin(), widen);
  };
  if (is_small_float(type)) {
    widen_bytes([&](uint8_t code) { return decode_small_float(type, code); });
  } else if (is_signed(type) && bit_width(type) < 8) {
    const int spare = 8 - bit_width(type);
    widen_bytes([&](uint8_t code) { return static_cast<int8_t>(code << spare) >> spare; });
  } else {
    with_storage_type(type, [&]<class From>(From) {
      using Exact = std::conditional_t<HalfFloat<From>, float, From>;
      const From* source = from.data<From>() + start;
      for (size_t i = 0; i < block.size(); ++i) {
        block[i] = static_cast<Wide>(static_cast<Exact>(source[i]));
      }
    });
  }
}

template <class Wide>
void store(std::span<Wide> block, const Tensor& to, int64_t start) {
  const ElementType type = to.type();
  const auto narrow_bytes = [&](auto encode) {
    std::ranges::transform(block, to.data<uint8_t>() + start, encode);
  };
  if (type == ElementType::boolean) {
    narrow_bytes([](Wide value) { return value != 0; });
  } else if (is_small_float(type)) {
    narrow_bytes([&](Wide value) { return encode_small_float(type, static_cast<double>(value)); });
  } else if (bit_width(type) < 8) {
    const unsigned mask = (1U << bit_width(type)) - 1;
    narrow_bytes([&](Wide value) { return narrow<uint8_t>(value) & mask; });
  } else {
    with_storage_type(type, [&]<class To>(To) {
      std::ranges::transform(block, to.data<To>() + start,
                             [](Wide value) { return narrow<To>(value); });
    });
  }
}

template <class Wide>
void convert_through(const Tensor& from, const Tensor& to) {
  std::array<Wide, 512> buffer;
  for (int64_t start = 0; start < from.size(); start += buffer.size()) {
    const std::span block(buffer.data(), std::min<size_t>(buffer.size(), from.size() - start));
    load(from, start, block);
    store(block, to, start);
  }
}

template <class T>
T to_scalar(const Tensor& tensor) {
  require(tensor.size() == 1, "expected a single value, found the shape {}", tensor.dims());
  return to_vector<T>(tensor)[0];
}

}  // namespace

Tensor convert(const Tensor& tensor, ElementType type) {
  if (tensor.type() == type) return tensor;
  require(!is_object(tensor.type()) && !is_object(type), "{} cannot be converted to {}",
          tensor.type(), type);
  Tensor result(type, tensor.dims());
  if (is_float(tensor.type())) {
    convert_through<double>(tensor, result);
  } else if (tensor.type() == ElementType::u64) {
    convert_through<uint64_t>(tensor, result);
  } else {
    convert_through<int64_t>(tensor, result);
  }
  return result;
}

double to_real(const Tensor& tensor) { return to_scalar<double>(tensor); }
int64_t to_integer(const Tensor& tensor) { return to_scalar<int64_t>(tensor); }

}  // namespace decant
