#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "decant/ir/element_type.h"
#include "decant/ir/ints.h"

namespace decant {

/// A dense row-major array. Copies share their elements, as pointers do. A type narrower than a
/// byte takes a whole byte per element, with the value in the low bits; a boolean is 0 or 1.
class Tensor {
 public:
  /// An empty f32 vector.
  Tensor() = default;
  /// Allocates, aligned for any vector instruction. Numbers are left uninitialized.
  Tensor(ElementType type, Ints dims);
  /// Views the caller's memory, and holds `owner` for as long as the view or a copy of it lives.
  Tensor(ElementType type, Ints dims, void* data, std::shared_ptr<const void> owner = nullptr);

  static Tensor zeros(ElementType type, Ints dims);

  template <class T>
  static Tensor of(Ints dims, const std::vector<T>& elements) {
    Tensor tensor(element_type_of<T>(), std::move(dims));
    tensor.check_count(std::ssize(elements));
    std::copy(elements.begin(), elements.end(), tensor.data<T>());
    return tensor;
  }

  ElementType type() const { return type_; }
  const Ints& dims() const { return dims_; }
  int64_t rank() const { return std::ssize(dims_); }
  /// A negative axis counts from the back.
  int64_t dim(int64_t axis) const { return dims_[normalize_axis(axis, rank())]; }
  int64_t size() const { return size_; }
  size_t byte_size() const { return size_ * element_size(type_); }

  /// The caller knows the type: nothing is checked or converted.
  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_);
  }
  template <class T>
  std::span<T> elements() const {
    return {data<T>(), static_cast<size_t>(size_)};
  }
  std::span<std::byte> bytes() const { return {data(), byte_size()}; }

  /// The same elements under other sizes.
  Tensor reshaped(Ints dims) const;
  /// A copy that shares nothing.
  Tensor clone() const;

 private:
  void check_count(int64_t count) const;

  ElementType type_ = ElementType::f32;
  Ints dims_{0};
  int64_t size_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

using Tensors = std::vector<Tensor>;

/// Copies `count` consecutive elements between tensors of one type, objects included.
void copy_elements(const Tensor& from, int64_t from_index, const Tensor& to, int64_t to_index,
                   int64_t count = 1);

}  // namespace decant
