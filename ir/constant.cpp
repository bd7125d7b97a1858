#include "decant/ir/constant.h"

#include <algorithm>
#include <cstring>

#include "decant/ir/error.h"

namespace decant {
namespace {

/// How the elements of a type narrower than a byte share one.
struct Packing {
  explicit Packing(ElementType type)
      : bits(bit_width(type)), per_byte(8 / bits), mask((1U << bits) - 1) {}

  int shift(int64_t index) const {
    const int position = static_cast<int>(index % per_byte);
    return bits == 1 ? 7 - position : position * bits;
  }

  int bits;
  int per_byte;
  unsigned mask;
};

bool is_packed(ElementType type) { return !is_object(type) && bit_width(type) < 8; }

class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(Tensor tensor) : tensor_(std::move(tensor)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    if (!is_packed(tensor_.type())) {
      std::copy_n(tensor_.data() + offset, out.size(), out.data());
      return;
    }
    const Packing packing(tensor_.type());
    std::ranges::fill(out, std::byte{0});
    const int64_t first = offset * packing.per_byte;
    const int64_t count = std::min<int64_t>(out.size() * packing.per_byte, tensor_.size() - first);
    for (int64_t i = 0; i < count; ++i) {
      const unsigned code = tensor_.data<uint8_t>()[first + i] & packing.mask;
      out[i / packing.per_byte] |= static_cast<std::byte>(code << packing.shift(i));
    }
  }

  const Tensor* resident() const override { return &tensor_; }

 private:
  Tensor tensor_;
};

class FileSource final : public ByteSource {
 public:
  FileSource(std::shared_ptr<const File> file, uint64_t start)
      : file_(std::move(file)), start_(start) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    file_->read(start_ + offset, out);
  }

 private:
  std::shared_ptr<const File> file_;
  uint64_t start_;
};

}  // namespace

std::shared_ptr<const ByteSource> file_range(std::shared_ptr<const File> file, uint64_t offset) {
  return std::make_shared<FileSource>(std::move(file), offset);
}

Constant::Constant(const Tensor& tensor)
    : Constant(tensor.type(), tensor.dims(), std::make_shared<MemorySource>(tensor)) {}

Constant::Constant(ElementType type, Ints dims, std::shared_ptr<const ByteSource> source)
    : type_(type),
      dims_(std::move(dims)),
      size_(element_count(dims_)),
      source_(std::move(source)) {}

Tensor Constant::load() const {
  const Tensor* resident = source_->resident();
  return (resident ? *resident : load(0, size_)).reshaped(dims_);
}

Tensor Constant::load(int64_t first, int64_t count) const {
  const size_t width = element_size(type_);
  if (const Tensor* resident = source_->resident()) {
    return {type_, {count}, resident->data() + first * width, source_};
  }
  Tensor elements(type_, {count});
  if (is_packed(type_)) {
    const Packing packing(type_);
    const int64_t skipped = first % packing.per_byte;
    std::vector<std::byte> packed((skipped + count + packing.per_byte - 1) / packing.per_byte);
    read(first / packing.per_byte, packed);
    for (int64_t i = 0; i < count; ++i) {
      const auto byte = static_cast<unsigned>(packed[(skipped + i) / packing.per_byte]);
      elements.data<uint8_t>()[i] = (byte >> packing.shift(skipped + i)) & packing.mask;
    }
    return elements;
  }
  read(first * width, elements.bytes());
  if (type_ == ElementType::boolean) {
    for (uint8_t& truth : elements.elements<uint8_t>()) {
      truth = truth != 0 ? 1 : 0;
    }
  }
  return elements;
}

Constant Constant::reshaped(Ints dims) const {
  Constant view(type_, std::move(dims), source_);
  require(view.size_ == size_, "a constant of shape {} cannot take the shape {}", dims_,
          view.dims_);
  return view;
}

bool Constant::operator==(const Constant& other) const {
  if (type_ != other.type_ || dims_ != other.dims_) return false;
  if (type_ == ElementType::string) {
    return std::ranges::equal(load().elements<std::string>(), other.load().elements<std::string>());
  }
  return have_same_bytes(*this, other);
}

bool have_same_bytes(const Constant& a, const Constant& b) {
  if (a.byte_size() != b.byte_size()) return false;
  if (a.source() == b.source()) return true;
  if (is_object(a.type()) || is_object(b.type())) return false;
  const uint64_t block = std::min<uint64_t>(a.byte_size(), 64 << 10);
  std::vector<std::byte> left(block);
  std::vector<std::byte> right(block);
  for (uint64_t offset = 0; offset < a.byte_size(); offset += block) {
    const size_t count = std::min(block, a.byte_size() - offset);
    a.read(offset, {left.data(), count});
    b.read(offset, {right.data(), count});
    if (std::memcmp(left.data(), right.data(), count) != 0) return false;
  }
  return true;
}

}  // namespace decant
