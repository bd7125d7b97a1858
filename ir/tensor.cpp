#include "decant/ir/tensor.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "decant/ir/error.h"

namespace decant {
namespace {

constexpr std::align_val_t alignment{64};

std::shared_ptr<void> allocate(ElementType type, const Ints& dims) {
  const int64_t count = element_count(dims);
  if (type == ElementType::string) return std::make_shared<std::string[]>(count);
  if (is_object(type)) return std::make_shared<Tensor[]>(count);
  void* memory = ::operator new(count * element_size(type), alignment, std::nothrow);
  require(memory != nullptr, "there is not enough memory for a tensor of {}{}", type, dims);
  return {memory, [](void* block) { ::operator delete(block, alignment); }};
}

}  // namespace

Tensor::Tensor(ElementType type, Ints dims) : Tensor(type, std::move(dims), nullptr) {
  std::shared_ptr<void> memory = allocate(type_, dims_);
  data_ = memory.get();
  owner_ = std::move(memory);
}

Tensor::Tensor(ElementType type, Ints dims, void* data, std::shared_ptr<const void> owner)
    : type_(type),
      dims_(std::move(dims)),
      size_(element_count(dims_)),
      data_(data),
      owner_(std::move(owner)) {}

Tensor Tensor::zeros(ElementType type, Ints dims) {
  Tensor tensor(type, std::move(dims));
  if (!is_object(type)) std::memset(tensor.data(), 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::reshaped(Ints dims) const {
  Tensor view(type_, std::move(dims), data_, owner_);
  view.check_count(size_);
  return view;
}

Tensor Tensor::clone() const {
  Tensor copy(type_, dims_);
  copy_elements(*this, 0, copy, 0, size_);
  if (type_ == ElementType::sequence || type_ == ElementType::optional) {
    for (Tensor& item : copy.elements<Tensor>()) {
      item = item.clone();
    }
  }
  return copy;
}

void Tensor::check_count(int64_t count) const {
  require(count == size_, "{} elements do not fill the shape {}", count, dims_);
}

void copy_elements(const Tensor& from, int64_t from_index, const Tensor& to, int64_t to_index,
                   int64_t count) {
  if (from.type() == ElementType::string) {
    std::copy_n(from.data<std::string>() + from_index, count, to.data<std::string>() + to_index);
  } else if (is_object(from.type())) {
    std::copy_n(from.data<Tensor>() + from_index, count, to.data<Tensor>() + to_index);
  } else {
    const size_t width = element_size(from.type());
    std::copy_n(from.data() + from_index * width, count * width, to.data() + to_index * width);
  }
}

}  // namespace decant
