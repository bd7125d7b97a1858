#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "decant/ir/file.h"
#include "decant/ir/tensor.h"

namespace decant {

/// Where a constant's bytes come from: memory, a file, or a recipe over other sources.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// Fills `out` from `offset` on. Any thread may call it. The range holds whole elements.
  virtual void read(uint64_t offset, std::span<std::byte> out) const = 0;
  /// The elements, if they are in memory already.
  virtual const Tensor* resident() const { return nullptr; }
};

/// The bytes of `file` from `offset` on.
std::shared_ptr<const ByteSource> file_range(std::shared_ptr<const File> file, uint64_t offset);

/// An immutable tensor whose elements stay where they are until someone reads them. Its bytes are
/// those of an IR file: little-endian, with types narrower than a byte packed (the first element
/// in the lowest bits; in the highest bit for u1).
class Constant {
 public:
  /// Shares the tensor's elements, which must not change afterwards.
  Constant(const Tensor& tensor);
  Constant(ElementType type, Ints dims, std::shared_ptr<const ByteSource> source);

  ElementType type() const { return type_; }
  const Ints& dims() const { return dims_; }
  int64_t rank() const { return std::ssize(dims_); }
  int64_t size() const { return size_; }
  /// 0 for strings, which are always resident and are read by `load` alone.
  uint64_t byte_size() const { return (size_ * bit_width(type_) + 7) / 8; }
  const std::shared_ptr<const ByteSource>& source() const { return source_; }

  void read(uint64_t offset, std::span<std::byte> out) const { source_->read(offset, out); }
  /// All elements in memory, for reading only. Nothing is cached.
  Tensor load() const;
  /// The elements [first, first + count) as a vector, for reading only.
  Tensor load(int64_t first, int64_t count) const;

  Constant reshaped(Ints dims) const;

  /// Equal types, sizes and bytes. Reads until it finds a difference.
  bool operator==(const Constant& other) const;

 private:
  ElementType type_;
  Ints dims_;
  int64_t size_;
  std::shared_ptr<const ByteSource> source_;
};

/// Whether two constants have the same bytes, whatever their types and shapes.
bool have_same_bytes(const Constant& a, const Constant& b);

}  // namespace decant
