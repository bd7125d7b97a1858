#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace decant {

enum class ElementType : uint8_t {
  boolean,
  u1,
  u2,
  u4,
  u8,
  u16,
  u32,
  u64,
  i2,
  i4,
  i8,
  i16,
  i32,
  i64,
  nf4,
  f4e2m1,
  f8e4m3,
  f8e4m3fnuz,
  f8e5m2,
  f8e5m2fnuz,
  f8e8m0,
  bf16,
  f16,
  f32,
  f64,
  string,    ///< Each element is a std::string.
  sequence,  ///< A list: a tensor of rank 1 whose elements are Tensors.
  optional,  ///< Like `sequence`, with one element or none.
};

/// The name that IR gives the type: "f32", "boolean".
std::string to_string(ElementType type);
/// The inverse of `to_string`, in any letter case.
std::optional<ElementType> find_element_type(std::string_view name);
ElementType parse_element_type(std::string_view name);

/// Bits per element in a file, where types narrower than a byte are packed. 0 for objects.
int bit_width(ElementType type);
/// Bytes per element in a Tensor, where every element has an address of its own.
size_t element_size(ElementType type);

bool is_float(ElementType type);
bool is_integer(ElementType type);
bool is_signed(ElementType type);
/// True for the types whose elements are C++ objects rather than plain bytes.
inline bool is_object(ElementType type) { return type >= ElementType::string; }

template <class T>
constexpr ElementType element_type_of() {
  using enum ElementType;
  if constexpr (std::is_same_v<T, bool>) return boolean;
  if constexpr (std::is_same_v<T, std::string>) return string;
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
  if constexpr (sizeof(T) == 1) return std::is_signed_v<T> ? i8 : u8;
  if constexpr (sizeof(T) == 2) return std::is_signed_v<T> ? i16 : u16;
  if constexpr (sizeof(T) == 4) return std::is_signed_v<T> ? i32 : u32;
  return std::is_signed_v<T> ? i64 : u64;
}

}  // namespace decant
